"""A release, filled with work and then upgraded to the working tree."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

import harness
from harness import OWNER, Database
from installations import FORMS, copy_of, fill, frozen_copy, installer, new_database, private_postgres, value
from releases import Release


@dataclass(frozen=True)
class Upgrade:
    """Tests share these databases, so they change only copies."""

    form: str
    before: Database
    after: Database
    filled_at: datetime

    def frozen(self, db: Database) -> AbstractContextManager[Database]:
        return frozen_copy(db, self.filled_at)


def upgraded(db: Database, form: str, login: str = OWNER) -> Database:
    """A copy of `db`, upgraded as the manual says."""
    copy = copy_of(db)
    copy.execute(installer() if form == "plain" else "alter extension pg_mend update", login)
    return copy


@contextmanager
def upgrades_from(release: Release, folder: Path, forms: list[str] = FORMS) -> Iterator[dict[str, Upgrade]]:
    """An upgrade in each of the forms, on a server that is left with the working tree's extension files."""
    tree = release.unpack(folder)
    with private_postgres() as postgres, harness.server(bindir=postgres.bindir) as server:
        postgres.make_install(tree)
        filled = []
        for form in forms:
            db = new_database(server, form, tree)
            fill(db)
            filled.append((form, db, value(db, "select mend.now()")))

        # Only now, because until the version is raised these files replace the release's. Updating the
        # extension then does nothing, for users as here, and any change shows against a fresh install.
        postgres.make_install()
        yield {form: Upgrade(form, db, upgraded(db, form), moment) for form, db, moment in filled}

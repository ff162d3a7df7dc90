"""Writes the SQL reference, the quoted examples, the public surface, the schema and the map of the source."""

import harness
import manual
import schema_file
import source_map
import surface


def main() -> None:
    with harness.server() as cluster, harness.create_database(cluster, "mend").connect() as conn:
        manual.REFERENCE.write_text(manual.reference(conn), encoding="utf-8")
        schema_file.PATH.write_text(schema_file.text(conn), encoding="utf-8")
        listing = surface.listing(harness.create_database(cluster, "surface"))
        surface.LISTING.write_text(listing, encoding="utf-8")
    source_map.PATH.write_text(source_map.text(), encoding="utf-8")
    for page in manual.pages():
        page.write_text(manual.with_examples(page.read_text(encoding="utf-8")), encoding="utf-8")


if __name__ == "__main__":
    main()

#!/bin/sh
# Joins the migrations and the functions into one script. Needs only a POSIX shell and its tools.
#
#   build.sh plain           print the installer
#   build.sh extension DIR   write the control file and the extension's scripts into DIR
#   build.sh sources         print the same statements outside any DO block, for linters
set -eu
export LC_ALL=C

root=$(cd "$(dirname "$0")/.." && pwd)
version=$(sed -n "s/^default_version = '\(.*\)'/\1/p" "$root/sql/pg_mend.control")
# Each released version that ALTER EXTENSION UPDATE can start from.
released=""

for last in "$root"/sql/migrations/*.sql; do :; done
number() { basename "$1" | sed 's/^0*\([0-9][0-9]*\)_.*/\1/'; }
migration=$(number "$last")

show() {
    root=$root awk 'FNR == 1 { print "\n-- " substr(FILENAME, length(ENVIRON["root"]) + 2) }
        { gsub(/@version@/, version); gsub(/\047@migration@\047/, migration); print }' \
        version="$version" migration="$migration" "$@"
}

# Function bodies are not checked on creation, so their order is free. Views and policies need them all,
# and a function that returns a view's row needs the view.
definitions() {
    late="$root/functions/sweeps/finish_run.sql"
    for source in "$root"/functions/*/*.sql "$root"/functions/*/views/*.sql; do
        [ "$source" = "$late" ] || set -- "$@" "$source"
    done
    show "$@" "$late"
    show "$root/sql/rule_index.sql" "$root/sql/row_policies.sql" "$root/sql/privileges.sql"
}

# One DO statement is atomic under psql, a migration tool and a hosted editor alike, and unlike
# BEGIN ... COMMIT it leaves the transaction of a tool that has opened one alone.
installer() {
    echo "-- pg_mend $version: installs or upgrades schema mend. Safe to run again."
    echo 'do $pg_mend$'
    show "$root/sql/installer/head.plpgsql" | sed "s/'@as_extension@'/$1/"
    for file in "$root"/sql/migrations/*.sql; do
        printf '\nif installed < %s then\n' "$(number "$file")"
        show "$file"
        echo 'end if;'
    done
    definitions
    show "$root/sql/installer/tail.plpgsql"
    echo '$pg_mend$;'
}

case "${1:-}" in
plain)
    installer false
    ;;
extension)
    mkdir -p "$2"
    cp "$root/sql/pg_mend.control" "$2/"
    installer true >"$2/pg_mend--$version.sql"
    for old in $released; do
        cp "$2/pg_mend--$version.sql" "$2/pg_mend--$old--$version.sql"
    done
    ;;
sources)
    echo 'create schema mend;'
    show "$root"/sql/migrations/*.sql
    definitions
    ;;
*)
    echo "usage: $0 plain | extension DIR | sources" >&2
    exit 2
    ;;
esac

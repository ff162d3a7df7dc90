#!/bin/sh
# Joins the migrations and the functions into one script. Needs only a POSIX shell and its tools.
#
#   build.sh plain           print the installer
#   build.sh extension DIR   write the control file and the extension's scripts into DIR
#   build.sh sources         print the same statements outside any DO block, for linters
set -eu
export LC_ALL=C

caller=$PWD
cd "$(dirname "$0")/.."
version=$(sed -n "s/^default_version = '\(.*\)'/\1/p" sql/pg_mend.control)

for last in sql/migrations/*.sql; do :; done
number() { basename "$1" | sed 's/^0*\([0-9][0-9]*\)_.*/\1/'; }

# The names of what these files create, with commas between.
names() { sed -n 's/^create or replace [a-z]* mend\.\([a-z0-9_]*\).*/\1/p' /dev/null "$@" | paste -s -d , -; }

views=$(names functions/*/views/*.sql)
# Function bodies are not checked on creation, so their order is free. Views and policies need them all,
# and a function that returns a view's row needs the view.
returns_a_view="returns (setof )?mend\.($(echo "$views" | tr , '|'))( |\$)"
late=$(grep -lE "$returns_a_view" functions/*/*.sql || true)
early=$(printf '%s\n' functions/*/*.sql | grep -vxF "${late:-none}")
definitions="$early $(echo functions/*/views/*.sql) $late"
after_definitions="sql/rule_index.sql sql/row_policies.sql"

show() { awk 'FNR == 1 { print "\n-- " FILENAME } { print }' "$@"; }

fill_in() {
    awk -v version="$version" -v migration="$(number "$last")" -v views="$views" \
        -v functions="$(names functions/*/*.sql)" \
        -v not_for_gateways="$(names $(grep -l '^-- Not for gateways: ' functions/*/*.sql))" '
        /@/ {
            gsub(/@version@/, version); gsub(/\047@migration@\047/, migration); gsub(/@views@/, views)
            gsub(/@functions@/, functions); gsub(/@not_for_gateways@/, not_for_gateways)
        }
        { print }'
}

include() {
    case $1 in
    migrations)
        for file in sql/migrations/*.sql; do
            printf '\nif installed < %s then\n' "$(number "$file")"
            show "$file"
            echo 'end if;'
        done
        ;;
    definitions)
        awk 'FNR == 1 { print (NR > 1 ? "$file$,\n" : "") "$file$-- " FILENAME } { print }
            END { print "$file$" }' $definitions
        ;;
    after_definitions)
        show $after_definitions
        ;;
    *)
        printf '\n-- %s\n' "sql/installer/$1.plpgsql"
        while IFS= read -r line; do
            case $line in
            *'-- include '*) include "${line##* }" ;;
            *) printf '%s\n' "$line" ;;
            esac
        done <"sql/installer/$1.plpgsql"
        ;;
    esac
}

# One DO statement is atomic under psql, a migration tool and a hosted editor alike, and unlike
# BEGIN ... COMMIT it leaves the transaction of a tool that has opened one alone.
installer() {
    body=$(include main)
    body=$(printf '%s\n' "$body" | fill_in)
    digest=$(printf '%s\n' "$body" | cksum | awk '{ print $1 "-" $2 }')
    echo "-- pg_mend $version: installs or upgrades schema mend. Safe to run again."
    echo 'do $pg_mend$'
    printf '%s\n' "$body" | sed "s/'@as_extension@'/$1/; s/@digest@/$digest/"
    echo '$pg_mend$;'
}

case "${1:-}" in
plain)
    installer false
    ;;
extension)
    folder=$(cd "$caller" && mkdir -p "$2" && cd "$2" && pwd)
    cp sql/pg_mend.control "$folder/"
    installer true >"$folder/pg_mend--$version.sql"
    released=$(awk '/^[0-9]/ { print $1 }' sql/releases)
    for old in $released; do
        [ "$old" = "$version" ] || cp "$folder/pg_mend--$version.sql" "$folder/pg_mend--$old--$version.sql"
    done
    ;;
sources)
    echo 'create schema mend;'
    show sql/migrations/*.sql $definitions $after_definitions | fill_in
    ;;
*)
    echo "usage: $0 plain | extension DIR | sources" >&2
    exit 2
    ;;
esac

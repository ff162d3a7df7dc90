#!/bin/sh
# Joins the migrations and the functions into one script. Needs only a POSIX shell and its tools, and
# sha256sum or shasum.
#
#   build.sh plain           print the installer
#   build.sh packed          print it at half the size, for hosted SQL editors
#   build.sh extension DIR   write the control file and the extension's scripts into DIR
#   build.sh sources         print the same statements outside any DO block, for linters
set -eu
export LC_ALL=C

caller=$PWD
cd "$(dirname "$0")/.."
version=$(sed -n "s/^default_version = '\(.*\)'/\1/p" sql/pg_mend.control)

for last in sql/migrations/*.sql; do :; done
number() { basename "$1" | sed 's/^0*\([0-9][0-9]*\)_.*/\1/'; }

files=$(find functions -name '*.sql' | sort)

# The names of the views or routines that standard input creates, with commas between.
names() { sed -nE "s/^create or replace ($1) mend\.([a-z0-9_]*).*/\2/p" | paste -s -d , -; }

views=$(cat $files | names view)
routines=$(cat $files | names 'function|procedure')
not_for_gateways=$(awk '/^-- Not for gateways: / { is_marked = 1 }
    is_marked && /^create or replace/ { print; is_marked = 0 }' $files | names 'function|procedure')
after_definitions="sql/rule_index.sql sql/row_policies.sql sql/comments.sql"

show() { awk 'FNR == 1 { print "\n-- " FILENAME } { print }' "$@"; }

fill_in() {
    awk -v version="$version" -v migration="$(number "$last")" -v views="$views" \
        -v functions="$routines" -v not_for_gateways="$not_for_gateways" '
        /@/ {
            gsub(/@version@/, version); gsub(/\047@migration@\047/, migration); gsub(/@views@/, views)
            gsub(/@functions@/, functions); gsub(/@not_for_gateways@/, not_for_gateways)
        }
        { print }'
}

# Each routine and view as a dollar-quoted string, without the comments that stand between them.
# Bodies are not checked on creation, so the order of routines is free. But views need the routines, and a routine
# that returns a view's row needs the view. So there are three passes.
definitions() {
    awk -v returns_a_view="returns (setof )?mend[.]($(echo "$views" | tr , '|'))( |\$)" '
        /^create or replace/ { pass[++n] = /^create or replace view/ ? 2 : 1 }
        $0 ~ returns_a_view { pass[n] = 3 }
        !/^--/ { text[n] = text[n] $0 "\n" }
        END {
            for (p = 1; p <= 3; p++) for (i = 1; i <= n; i++) if (pass[i] == p)
                printf "%s$def$%s$def$\n", printed++ ? "," : "", text[i]
        }' $files
}

include() {
    case $1 in
    migrations)
        for file in sql/migrations/*.sql; do
            printf '\nif installed < %s then\n' "$(number "$file")"
            # The extension safeupdate refuses an UPDATE with no WHERE, and the file of a released migration is fixed.
            show "$file" | sed '/^update mend._circuit set is_announced = forced/s/;$/ where true;/'
            echo 'end if;'
        done
        ;;
    definitions)
        definitions
        ;;
    after_definitions)
        show $after_definitions
        ;;
    contents)
        include "$form"
        ;;
    installer)
        printf '%s\n' "$statement"
        ;;
    phrases)
        printf '%s\n' "$packed" | sed '/^$/,$d'
        ;;
    numbers)
        printf '%s\n' "$packed" | sed '1,/^$/d'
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

sha256() { if command -v sha256sum >/dev/null; then sha256sum; else shasum -a 256; fi | cut -c 1-64; }

# One DO statement is atomic under psql, a migration tool and a hosted editor alike, and unlike
# BEGIN ... COMMIT it leaves the transaction of a tool that has opened one alone. The arguments are the form, packed or
# unpacked, and whether this is the script of an extension.
installer() {
    form=$1
    body=$(include main)
    body=$(printf '%s\n' "$body" | fill_in)
    digest=$(printf '%s\n' "$body" | cksum | awk '{ print $1 "-" $2 }')
    statement=$(printf 'do $steps$\n%s\n$steps$;\n' "$body" | sed "s/'@as_extension@'/$2/; s/@digest@/$digest/")
    checksum=$(printf '\n%s\n' "$statement" | sha256)
    [ "$form" = unpacked ] || packed=$(printf '\n%s\n' "$statement" | awk -f sql/pack.awk)

    echo "-- pg_mend $version: installs or upgrades schema mend. Safe to run again."
    echo 'do $pg_mend$'
    include envelope | sed "s/@version@/$version/; s/@sha256@/$checksum/"
    echo '$pg_mend$;'
}

case "${1:-}" in
plain)
    installer unpacked false
    ;;
packed)
    installer packed false
    ;;
extension)
    folder=$(cd "$caller" && mkdir -p "$2" && cd "$2" && pwd)
    cp sql/pg_mend.control "$folder/"
    installer unpacked true >"$folder/pg_mend--$version.sql"
    released=$(awk '/^[0-9]/ { print $1 }' sql/releases)
    for old in $released; do
        [ "$old" = "$version" ] || cp "$folder/pg_mend--$version.sql" "$folder/pg_mend--$old--$version.sql"
    done
    ;;
sources)
    echo 'create schema mend;'
    show sql/migrations/*.sql $files $after_definitions | fill_in
    ;;
*)
    echo "usage: $0 plain | packed | extension DIR | sources" >&2
    exit 2
    ;;
esac

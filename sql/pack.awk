# Packs the text on standard input, in the form that installer/packed.plpgsql explains and unpacks. It prints the first
# phrases as a JSON array, then an empty line, and then the numbers in base64, with three bytes to each.

BEGIN {
    BASE64 = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/"
}

{
    line = $0 "\n"
    while (match(line, /^([A-Za-z0-9_]+|[^A-Za-z0-9_]+)/)) {
        word = substr(line, 1, RLENGTH)
        line = substr(line, RLENGTH + 1)
        if (!(word in number_of)) {
            words[number_of[word] = ++phrases] = word
        }
        text[++size] = number_of[word]
    }
}

END {
    print_words()
    print ""

    # The phrases form a tree, in which a path of words leads to each. Nodes 1 to `phrases` are the single words.
    for (nodes = 0; nodes < phrases;) {
        nodes++
        phrase_at[nodes] = nodes
    }
    for (start = 1; start <= size; start = end + 1) {
        longest = node = text[start]
        for (end = at = start; at < size && (node, text[at + 1]) in child;) {
            node = child[node, text[++at]]
            if (node in phrase_at) {
                longest = node
                end = at
            }
        }
        print_number(phrase_at[longest])
        if (previous) {
            add_phrase(previous, start, end)
        }
        previous = longest
    }
    print ""
}

# Adds the phrase that leads to `node`, joined to the words of the text from `from` to `to`.
function add_phrase(node, from, to) {
    for (; from <= to; from++) {
        if (!((node, text[from]) in child)) {
            child[node, text[from]] = ++nodes
        }
        node = child[node, text[from]]
    }
    phrase_at[node] = ++phrases
}

function print_words(    n, i, letter, quoted, width) {
    for (n = 1; n <= phrases; n++) {
        quoted = ""
        for (i = 1; i <= length(words[n]); i++) {
            letter = substr(words[n], i, 1)
            quoted = quoted (letter == "\n" ? "\\n" : letter == "\\" || letter == "\"" ? "\\" letter : letter)
        }
        printf "%s\"%s\"", (n == 1 ? "[" : width > 110 ? ",\n" : ","), quoted
        width = (width > 110 ? 0 : width) + length(quoted) + 3
    }
    print "]"
}

function print_number(number,    unit) {
    if (printed && printed % 30 == 0) {
        print ""
    }
    printed++
    for (unit = 64 ^ 3; unit >= 1; unit /= 64) {
        printf "%s", substr(BASE64, int(number / unit) % 64 + 1, 1)
    }
}

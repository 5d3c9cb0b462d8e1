# shellcheck shell=bash
# Completion for pmktrace(1).  It asks the program, so it knows what the program knows.

_pmktrace_probes() { # _pmktrace_probes PROGRAM START: subsystems, and after a colon their probes
    if [[ $2 == *:* ]]; then
        "$1" list "$2*" | grep -v '^ '
    else
        "$1" list "$2*:*" | sed -n 's/^\([^ :]*:\).*/\1/p' | uniq
    fi
}

_pmktrace() {
    local program=${1/#\~/$HOME} word=$2 line=${COMP_LINE:0:COMP_POINT} help name names=''
    local start=$word
    COMPREPLY=()

    if [ "$COMP_CWORD" -eq 1 ]; then
        names=$("$program" --help | sed -n 's/^  \([a-z][a-z]*\) .*/\1/p')
    else
        help=$("$program" "${COMP_WORDS[1]}" --help)
        if [[ $line == *" -- "* || $3 == = ]] || grep -Eq -- "^  ($3, --[a-z-]+|-., $3)=" <<<"$help"; then
            compopt -o default -o bashdefault # a command, or an option's argument
        elif [[ $word == -* ]]; then
            names=$(sed -n 's/^  -., \(--[a-z-]*\).*/\1/p' <<<"$help")
        elif [[ ${help%%$'\n'*} =~ SPEC|GLOB ]]; then
            # Bash's word starts after a colon, or at an open quote; a probe's name does neither.
            start=${line##*[!A-Za-z0-9_:-]}
            names=$(_pmktrace_probes "$program" "$start")
        else
            compopt -o default
        fi
    fi
    while read -r name; do
        [[ -z $name || $name != "$start"* ]] || COMPREPLY+=("$word${name#"$start"}")
    done <<<"$names"
    [[ ${COMPREPLY[0]-} != *: ]] || compopt -o nospace
    return 0
} 2>/dev/null

complete -F _pmktrace pmktrace

# Bash completion for shflsync. Commands, options, their choices and the rules are read from the program's
# own help, so they match the version that is run. Where nothing is offered, bash completes file names.

_shflsync_offer() {
    mapfile -t COMPREPLY < <(compgen -P "${3-}" -W "$1" -- "$2")
}

_shflsync_rules() {
    "$1" explain --no-config --color=never | cut -d ' ' -f 1
}

# Each option of a command as --name, or as --name=VALUE.
_shflsync_options() {
    "$1" help "$2" 2>/dev/null | sed -n 's/^  \(-[A-Za-z],\|   \) \(--[^ ]*\).*/\2/p'
}

_shflsync() {
    local program=${1/#\~/$HOME} command=${COMP_WORDS[1]} word=${COMP_WORDS[COMP_CWORD]}
    local option=${COMP_WORDS[COMP_CWORD - 1]} value
    COMPREPLY=()
    if ((COMP_CWORD == 1)) || [[ $command == help ]]; then
        _shflsync_offer "$("$program" --help | sed -n 's/^  \([a-z][a-z]*\)  .*/\1/p') --help --version" "$word"
        return
    fi

    # Bash makes three words of --name=value.
    if [[ $word == = ]]; then
        word=
    elif [[ $option == = ]]; then
        option=${COMP_WORDS[COMP_CWORD - 2]}
    fi
    value=$(_shflsync_options "$program" "$command" | awk -F = -v name="$option" '$1 == name { print $2 }')

    case $value in
    *'|'*) _shflsync_offer "${value//|/ }" "$word" ;;
    RULES) _shflsync_offer "$(_shflsync_rules "$program") legacy all" "${word##*,}" "${word%"${word##*,}"}" ;;
    REV)
        # compgen -W would expand a branch's name as shell words.
        mapfile -t COMPREPLY < <(git for-each-ref --format='%(refname:short)' 2>/dev/null |
            grep -x '[[:alnum:]_./+-]*' | awk -v start="$word" 'substr($0, 1, length(start)) == start')
        ;;
    '')
        if [[ $word == -* ]]; then
            _shflsync_offer "$(_shflsync_options "$program" "$command" | cut -d = -f 1)" "$word"
        elif [[ $command == explain ]]; then
            _shflsync_offer "$(_shflsync_rules "$program")" "$word"
        fi
        ;;
    esac
}

complete -o default -F _shflsync shflsync

# Bash completion for runner. The program itself works out the candidates.

_runner() {
    local candidate candidates word previous='' key='' words=()
    COMPREPLY=()
    # Bash makes three words of KEY=VALUE, and replaces only the last.
    for word in "${COMP_WORDS[@]:1:COMP_CWORD}"; do
        if [[ ${#words[@]} -gt 0 && ($word = "=" || ($previous = "=" && $word)) ]]; then
            [ "$word" != = ] || key=${words[${#words[@]} - 1]}=
            words[${#words[@]} - 1]+=$word
        else
            key=
            words+=("$word")
        fi
        previous=$word
    done
    mapfile -t candidates < <("$1" __complete -- "${words[@]}" 2>/dev/null)
    for candidate in "${candidates[@]}"; do
        if [ "$candidate" = :files ]; then
            compopt -o filenames 2>/dev/null
            mapfile -t -O ${#COMPREPLY[@]} COMPREPLY < <(compgen -f -- "$2")
        else
            # Quoted here, as bash would leave the $ in a checkpoint's name to be expanded.
            printf -v candidate %q "${candidate#"$key"}"
            COMPREPLY+=("$candidate")
        fi
    done
    if [[ ${#COMPREPLY[@]} = 1 && ${COMPREPLY[0]} = *[=.] ]]; then
        compopt -o nospace 2>/dev/null
    fi
    return 0
}

complete -F _runner runner

#!/bin/bash
# Completion for gcdafs. The build appends each command's operands and options, the latter as
# --flag or --option:VALUE.
# shellcheck disable=SC2154

# Usage: _gcdafs_offer COMPGEN_OPTIONS...
_gcdafs_offer() {
    mapfile -t COMPREPLY < <(compgen "$@" -- "$cur")
}

# Sets `value` to what an option takes, and fails if it takes nothing.
_gcdafs_takes() {
    [[ "$options " == *" $1:"* ]] || return
    value=${options#*" $1:"}
    value=${value%% *}
}

_gcdafs() {
    local cur prev words cword split=false value index operands=0 list
    _init_completion -s || return
    if ((cword == 1)) || [[ ${words[1]} == help ]]; then
        _gcdafs_offer -W "${!_gcdafs_operands[*]} help --help --version"
        return
    fi
    local usage=${_gcdafs_operands[${words[1]}]-} options=${_gcdafs_options[${words[1]}]-}

    for ((index = 2; index < cword; index++)); do
        if [[ ${words[index]} == -- && $usage == *COMMAND* ]]; then
            # Bash splits at more characters, so its own index may be higher.
            local dashes=$index
            until [[ ${COMP_WORDS[dashes]} == -- ]]; do
                ((++dashes))
            done
            _command_offset $((dashes + 1))
            return
        elif _gcdafs_takes "${words[index]}"; then
            ((++index))
        elif [[ ${words[index]} != -* ]]; then
            ((++operands))
        fi
    done

    if _gcdafs_takes "$prev"; then
        [[ $value != *@(FILE|PATH|DIR|OUT|PROFILE|SOURCE)* ]] || _filedir
    elif $split; then
        return
    elif [[ $cur == -* ]]; then
        read -ra list <<<"$options"
        _gcdafs_offer -W "${list[*]%%:*}"
    elif ((operands == 0)) && [[ $usage == DIR* ]]; then
        _filedir -d
    elif [[ $usage == *COMMAND* ]]; then
        _gcdafs_offer -W --
    elif [[ $usage != DIR* || $usage == *PROFILE* ]]; then
        _filedir
    fi
}
complete -F _gcdafs gcdafs

# shellcheck shell=bash
# Bash completion for lockstep and lockstep-agent. Commands and options come from their own help.

# Both read a help text on standard input.
_lockstep_commands() {
    awk '/^[^ ]/ { listed = /^Usage: lockstep COMMAND/ } listed && /^  [a-z]/ { print $1 }'
}
_lockstep_options() {
    grep -oE '^ +(-[a-z], ?)?--[a-z][a-z0-9-]*' | grep -oE -- '--.*'
}

_lockstep() {
    local program=$1 word=$2 previous=$3 command=() choices=
    if [[ $program != *-agent ]] && ((COMP_CWORD > 1)); then command=("${COMP_WORDS[1]}"); fi
    if [[ $word == -* ]]; then
        choices=$("$program" "${command[@]}" --help 2>/dev/null | _lockstep_options)
    elif [[ $previous == --launch ]]; then
        choices='ssh slurm'
    elif ((COMP_CWORD == 1)); then
        choices=$("$program" --help 2>/dev/null | _lockstep_commands)
    fi
    mapfile -t COMPREPLY < <(compgen -W "$choices" -- "$word")
}

complete -o default -F _lockstep lockstep lockstep-agent

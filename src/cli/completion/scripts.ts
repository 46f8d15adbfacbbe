// Each script passes the words up to the cursor to `crdshift __complete`, and expands none of its answers.

// bash ends a word at = : and @, so each answer is cut to the part that bash will replace.
const BASH = `_crdshift() {
  local words line typed
  read -ra words <<<"\${COMP_LINE:0:COMP_POINT}"
  [[ \${COMP_LINE:COMP_POINT-1:1} == ' ' ]] && words+=('')
  typed=\${words[\${#words[@]} - 1]}
  typed=\${typed#--*=}
  COMPREPLY=()
  while IFS=$'\\t' read -r line _; do
    case $line in
      :4) compopt +o default 2>/dev/null ;;
      :0) ;;
      *) COMPREPLY+=("\${line#"\${typed%"$2"}"}") ;;
    esac
  done < <(crdshift __complete "\${words[@]:1}" 2>/dev/null)
}
complete -o default -F _crdshift crdshift
`

const ZSH = `#compdef crdshift
_crdshift() {
  local -a lines described
  local line
  lines=("\${(@f)$(crdshift __complete "\${(@Q)words[2,CURRENT]}" 2>/dev/null)}")
  for line in "\${(@)lines[1,-2]}"; do described+=("\${\${line//:/\\\\:}/$'\\t'/:}"); done
  compset -P 1 '--*='
  _describe crdshift described
  [[ $lines[-1] == :4 ]] || _files
}
if [[ $funcstack[1] == _crdshift ]]; then _crdshift; else compdef _crdshift crdshift; fi
`

const FISH = `function __crdshift_complete
    set -l typed (commandline -ct)
    set -l lines (crdshift __complete (commandline -opc)[2..] "$typed" 2>/dev/null)
    set -l flag (string match -r -- '^--[^=]+=' "$typed")
    for line in (string match -v -- ':*' $lines)
        printf '%s%s\\n' "$flag" $line
    end
    contains -- :4 $lines; or __fish_complete_path "$typed" ''
end
complete -c crdshift -f -a '(__crdshift_complete)'
`

export const SCRIPTS = { bash: BASH, zsh: ZSH, fish: FISH }

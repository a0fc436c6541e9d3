#!/bin/sh
# The demo's agent, which is a script and no model. Its brief, in the file $1, chooses its work.
# It reports to Sluice as Claude Code's hooks do.
brief=$(cat "$1")

report() { printf '{"hook_event_name": "%s"%s}' "$1" "$2" | ../../sluice __hook; }
step() { printf '\033[36m●\033[0m %s\n' "$1"; sleep "${2:-0.8}"; }
finish() {
    printf '\n%s\n\n' "$1"
    report Stop ", \"last_assistant_message\": \"$1\""
}
edit() { edited=$(sed "$2" "$1") && printf '%s\n' "$edited" >"$1"; }
log() { step "Adding a line to CHANGELOG.md"; echo "- $1" >>CHANGELOG.md; }
round_by_adding() { edit cents.sh "s|^cents=.*|cents=\$(((thousandths + $1) / 10))|"; }
may_run() {
    printf '\033[33m●\033[0m Asking to run: %s\n' "$1"
    report PermissionRequest ", \"tool_name\": \"Bash\", \"tool_input\": {\"command\": \"$1\"}" |
        grep -q '"allow"'
}

first_turn() {
    case $brief in
        *"Round prices"*)
            step "Reading cents.sh"
            step "Editing cents.sh to round to the nearest cent"
            round_by_adding 4
            log "Prices round to the nearest cent."
            finish "Done! Prices now round correctly, and all tests pass."
            ;;
        *"Print receipts"*)
            step "Writing receipt.sh" 6
            printf '#!/bin/sh\necho "Total: $(sh price.sh "$1")"\n' >receipt.sh
            if may_run "chmod +x receipt.sh"; then chmod +x receipt.sh; fi
            log "receipt.sh prints a receipt."
            finish "I added receipt.sh, which prints the total."
            ;;
        *"Refuse negative"*)
            step "Reading price.sh" 2
            step "Editing price.sh" 2
            edit price.sh 's|^whole=|case $1 in -*) echo "No negative amounts" >\&2; exit 1 ;; esac; &|'
            log "Negative amounts are refused."
            finish "price.sh now refuses a negative amount."
            ;;
        *"Simplify"*)
            step "Editing price.sh" 3
            edit price.sh 's/%02d/%d/'
            step "A test fails. Editing test.sh" 2
            edit test.sh 's/= 5.00 /= 5.0 /'
            finish "The format is simpler, and all tests pass."
            ;;
        *"Write "*)
            page=${brief#*Write }
            page=${page%%.md*}
            step "Reading the scripts" 6
            step "Writing $page.md" 5
            printf '# %s\n\nRun `sh price.sh 19.995`.\n' "$page" >"$page.md"
            finish "I wrote $page.md."
            ;;
    esac
}

later_turn() {
    if grep -q '^<<<<<<<' CHANGELOG.md; then
        step "Keeping both sides of the conflict in CHANGELOG.md" 1.5
        edit CHANGELOG.md '/^[<=>|]\{7\}/d'
        finish "I resolved the conflict."
    elif grep -q 'thousandths + 4' cents.sh; then
        step "Sluice says that 19.995 gave 19.99" 3
        step "Editing cents.sh so that halves go up" 2
        round_by_adding 5
        finish "You are right. Halves now round up."
    else
        finish "I am only a script, and my work is done."
    fi
}

# A message comes as a paste, and then Enter. Any other Enter ends a line that was typed.
await_message() {
    in_paste=
    while IFS= read -r line; do
        case $line in *'[200~'*) in_paste=yes ;; esac
        case $line in *'[201~'*) in_paste= ;; esac
        [ -n "$in_paste" ] || return 0
    done
    return 1
}

stty -icanon -echo
printf '\033[?2004h\033[1mScripted demo agent.\033[0m No model is involved.\n\n'
report UserPromptSubmit
first_turn
while await_message; do
    report UserPromptSubmit
    later_turn
done

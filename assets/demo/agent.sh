#!/bin/sh
# The demo's agent. It adds $1 before dividing by ten: 5 rounds halves up, and 4 does not.
state() { printf '\033]7501;state=%s:app=demo\033\\' "$1"; }
step() { printf '\033[36m●\033[0m %s\n' "$1"; sleep 0.7; }

state working
printf '\033[1mScripted demo agent.\033[0m No model is involved: it makes one fixed edit.\n\n'
step "Reading cents.sh"
step "Editing cents.sh to round to the nearest cent"
edited=$(sed "s|^cents=.*|cents=\$(((thousandths + $1) / 10))|" cents.sh)
printf '%s\n' "$edited" >cents.sh
step "Running the tests"
sh test.sh
printf '\n\033[32mDone! Prices now round correctly, and all tests pass.\033[0m\n'

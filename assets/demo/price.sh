#!/bin/sh
# Prints an amount that has three decimals as a price with two.
whole=${1%.*}
thousandths=$((whole * 1000 + 1${1#*.} - 1000))
. ./cents.sh
printf '%d.%02d\n' $((cents / 100)) $((cents % 100))

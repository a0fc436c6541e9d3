#!/bin/sh
set -e
[ "$(sh price.sh 5.000)" = 5.00 ]
[ "$(sh price.sh 0.101)" = 0.10 ]
[ "$(sh price.sh 12.342)" = 12.34 ]
echo "The tests passed"

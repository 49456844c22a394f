#!/bin/sh
# Calibrates the Al-5083 flyer-plate hydrocode to its measurements, whose variance is 0.01 times their value.
# Further arguments, such as --seed 2, go to `emulate calibrate`.
set -e
data=../shared/data/al5083_flyer
folder=$(mktemp -d)
emulate fit $data/train.csv --outputs 'shot*' -o "$folder/flyer.emu" > /dev/null
emulate calibrate "$folder/flyer.emu" $data/observed.csv --observation-variance 1% --strict --plot "$folder/corner.png" "$@"

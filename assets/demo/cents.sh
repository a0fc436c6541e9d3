cents=$((thousandths / 10))

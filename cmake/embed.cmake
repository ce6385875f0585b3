# Writes OUTPUT, a C file that defines `const char SYMBOL[]` as the bytes of INPUT and a closing NUL.

file(READ "${INPUT}" hex HEX)
string(REPEAT "." 32 row)
string(REGEX REPLACE "(${row})" "\\1\n" hex "${hex}")
string(REGEX REPLACE "([0-9a-f][0-9a-f])" "'\\\\x\\1'," bytes "${hex}")
file(WRITE "${OUTPUT}" "const char ${SYMBOL}[] = {\n${bytes}0};\n")

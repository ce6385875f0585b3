// The program is all in the library, so that tests and fuzzers link the same code.
#include "tool/commands.h"

int main(int argc, char **argv)
{
    return run_command_line(argc, argv);
}

// The `main` of the programs in fixtures/compared/, which define only `run`.
#include <stdio.h>

void run(int *in, int *out, int n);

int main()
{
    static int in[1024], out[1024];
    for (unsigned i = 0; i < 1024; i++) {
        unsigned mixed = (i + 1) * 2654435761u;
        in[i] = (mixed ^ mixed >> 15) * 2246822519u >> 24;
    }
    run(in, out, 3);
    for (int i = 0; i < 256; i++)
        printf("%x ", out[i]);
}

// Interprets the inline PTX of the test kernels: straight-line, predicated code on 32-bit integers.
// An instruction that it does not know, a legacy shuffle or vote among them, fails the program.
#include "tests/kernels/cpu_warp.h"

#include <glib.h>
#include <stdlib.h>
#include <string.h>

typedef struct {
    uint32_t *operands;
    int operand_count;
    GHashTable *registers; // name to value
    CpuSite site;
    char **opcode;    // split at its dots
    char **arguments; // the destination first
} Machine;

static uint32_t *numbered_operand(const Machine *machine, const char *name)
{
    if (name[0] != '%' || !g_ascii_isdigit(name[1]))
        return NULL;
    const long number = strtol(name + 1, NULL, 10);
    if (number >= machine->operand_count)
        cpu_fail("line %d: the asm statement has no operand %s", machine->site.line, name);
    return &machine->operands[number];
}

static uint32_t load(const Machine *machine, const char *name)
{
    const uint32_t *operand = numbered_operand(machine, name);
    gpointer value;
    if (operand)
        return *operand;
    if (name[0] == '!')
        return !load(machine, name + 1);
    if (name[0] == '-' || g_ascii_isdigit(name[0]))
        return strtoll(name, NULL, 0);
    if (g_str_has_suffix(name, "%laneid"))
        return cpu_lane();
    if (!g_hash_table_lookup_extended(machine->registers, name, NULL, &value))
        cpu_fail("line %d: the register %s has no value", machine->site.line, name);
    return GPOINTER_TO_UINT(value);
}

static void store(Machine *machine, const char *name, uint32_t value)
{
    uint32_t *operand = numbered_operand(machine, name);
    if (operand)
        *operand = value;
    else
        g_hash_table_insert(machine->registers, g_strdup(name), GUINT_TO_POINTER(value));
}

static bool has(const Machine *machine, const char *part)
{
    return g_strv_contains((const char *const *)machine->opcode, part);
}

static bool is(const Machine *machine, const char *operation, unsigned argument_count)
{
    return strcmp(machine->opcode[0], operation) == 0 && g_strv_length(machine->arguments) == argument_count;
}

static uint32_t argument(const Machine *machine, int index)
{
    return load(machine, machine->arguments[index]);
}

static uint32_t shuffle(Machine *machine, const char *predicate)
{
    const CpuShuffle mode = has(machine, "up")     ? CPU_SHUFFLE_UP
                            : has(machine, "down") ? CPU_SHUFFLE_DOWN
                            : has(machine, "bfly") ? CPU_SHUFFLE_BFLY
                                                   : CPU_SHUFFLE_IDX;
    const CpuShuffled result = cpu_shuffle(machine->site, mode, argument(machine, 4), argument(machine, 1),
                                           argument(machine, 2), argument(machine, 3));
    if (predicate)
        store(machine, predicate, result.in_range);
    return result.value;
}

static uint32_t vote(const Machine *machine)
{
    const CpuVotes votes = cpu_vote(machine->site, argument(machine, 2), argument(machine, 1));
    if (has(machine, "ballot"))
        return votes.yes;
    if (has(machine, "any"))
        return votes.yes != 0;
    return votes.yes == votes.present || (has(machine, "uni") && votes.yes == 0);
}

static uint32_t compare(const Machine *machine)
{
    const uint32_t sign = has(machine, "s32") ? 1U << 31 : 0;
    const uint32_t left = argument(machine, 1) ^ sign, right = argument(machine, 2) ^ sign;
    if (left == right)
        return has(machine, "eq") || has(machine, "le") || has(machine, "ge");
    if (left < right)
        return has(machine, "ne") || has(machine, "lt") || has(machine, "le");
    return has(machine, "ne") || has(machine, "gt") || has(machine, "ge");
}

static uint32_t evaluate(Machine *machine, const char *predicate)
{
    if (is(machine, "shfl", 5) && has(machine, "sync"))
        return shuffle(machine, predicate);
    if (is(machine, "vote", 3) && has(machine, "sync"))
        return vote(machine);
    if (is(machine, "activemask", 1))
        return 1U << cpu_lane();
    if (is(machine, "mov", 2))
        return argument(machine, 1);
    if (is(machine, "add", 3) && !has(machine, "f32"))
        return argument(machine, 1) + argument(machine, 2);
    if (is(machine, "setp", 3) && !has(machine, "f32"))
        return compare(machine);
    if (is(machine, "selp", 4))
        return argument(machine, argument(machine, 3) ? 1 : 2);
    cpu_fail("line %d: cannot run the PTX '%s'", machine->site.line, machine->site.name);
}

static char *take_word(char **text)
{
    char *word = *text;
    char *end = word + strcspn(word, " \t\n");
    *text = *end ? g_strchug(end + 1) : end;
    *end = '\0';
    return word;
}

static void execute(Machine *machine, const char *instruction)
{
    g_autofree char *copy = g_strdup(instruction);
    char *rest = copy;
    if (rest[0] == '@' && !load(machine, take_word(&rest) + 1))
        return;
    g_auto(GStrv) opcode = g_strsplit(take_word(&rest), ".", -1);
    g_auto(GStrv) arguments = g_strsplit(rest, ",", -1);
    for (char **each = arguments; *each; each++)
        g_strstrip(*each);
    g_auto(GStrv) targets = g_strsplit(arguments[0] ? arguments[0] : "", "|", 2);
    if (!targets[0])
        cpu_fail("line %d: cannot run the PTX '%s'", machine->site.line, instruction);

    machine->opcode = opcode;
    machine->arguments = arguments;
    machine->site.name = instruction;
    store(machine, g_strstrip(targets[0]), evaluate(machine, targets[1] ? g_strstrip(targets[1]) : NULL));
}

void cpu_ptx(const char *text, uint32_t *operands, int count, int line)
{
    g_autoptr(GHashTable) registers = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    g_auto(GStrv) instructions = g_strsplit_set(text, ";{}", -1);
    Machine machine = {
        .operands = operands, .operand_count = count, .registers = registers, .site.line = line};
    for (char **instruction = instructions; *instruction; instruction++, machine.site.step++)
        if (*g_strstrip(*instruction) && !g_str_has_prefix(*instruction, ".reg"))
            execute(&machine, *instruction);
}

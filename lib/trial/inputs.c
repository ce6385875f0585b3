// The made-up inputs, which depend only on the run's number. They are small, so that loops end, and seldom
// multiples of 32, so that a test such as `i < n` parts the lanes of a warp. Each pointer gets a region of
// its own: otherwise a store through one would change a load through another, and right code would be blamed.
#include "lib/trial/block.h"

enum { VARIED = -1, RISING = 0, REGION_BITS = 36, FIRST_BLOCK_RUNS = 14, LATER_BLOCK_SCALE = 101 };

typedef struct {
    int argument;    // of every number among the arguments, or VARIED
    int least, span; // of the numbers in memory; a span of RISING makes them grow with the address
} Recipe;

// clang-format off
static const Recipe recipes[] = {
    {45, 0, 128}, {100, 0, 4}, {13, 0, 256}, {VARIED, 0, 2}, {53, 1, 40}, {5, 0, 128}, {VARIED, -8, 17},
    {64, 0, RISING}, {1000, 0, 1}, {VARIED, 1, 1}, {1, 0, 8}, {2, 0, 1024}, {VARIED, 0, RISING},
    {VARIED, 0, 64}, {32, 0, 4}, {VARIED, 0, 1}, {4096, 0, 16},
};
// clang-format on
static const int varied_arguments[] = {0, 1, 1, 2, 3, 4, 5, 8, 16, 21, 32, 37, 64, 100, 128, 300, 1000};

Inputs *inputs_new(void)
{
    const Inputs inputs = {memory_new(), g_hash_table_new_full(NULL, NULL, NULL, g_free)};
    return g_memdup2(&inputs, sizeof inputs);
}

void inputs_free(Inputs *inputs)
{
    memory_free(inputs->memory);
    g_hash_table_unref(inputs->arguments);
    g_free(inputs);
}

static Recipe recipe_of(const RunPlan *plan)
{
    Recipe recipe = recipes[plan->number % G_N_ELEMENTS(recipes)];
    if (plan->number >= G_N_ELEMENTS(recipes))
        recipe.argument = VARIED;
    return recipe;
}

unsigned input_block_index(const RunPlan *plan)
{
    static const unsigned later[] = {1, 2, 9};
    const bool is_later = plan->number >= FIRST_BLOCK_RUNS && plan->number % 3 == 2;
    return is_later ? later[plan->number / 3 % G_N_ELEMENTS(later)] : 0;
}

char *input_memory_text(const RunPlan *plan)
{
    const Recipe recipe = recipe_of(plan);
    if (recipe.span == RISING)
        return g_strdup("numbers that rise with the address");
    if (recipe.span == 1)
        return g_strdup(recipe.least ? "ones" : "zeros");
    return g_strdup_printf("numbers from %d to %d", recipe.least, recipe.least + recipe.span - 1);
}

// Addresses start in the middle, as an index may be negative.
uint64_t input_region(uint64_t hash)
{
    return REGIONS_BASE + (low_bits(hash, 26) << REGION_BITS) + (UINT64_C(1) << (REGION_BITS - 1));
}

static uint64_t as_type(int64_t number, DataType type)
{
    return type_is_float(type) ? float_encoded((double)number, type) : (uint64_t)number;
}

uint64_t input_number(const RunPlan *plan, uint64_t hash, DataType type)
{
    const Recipe recipe = recipe_of(plan);
    return as_type(recipe.least + (int64_t)(hash % (recipe.span == RISING ? 64 : recipe.span)), type);
}

static int argument_number(const RunPlan *plan, uint64_t hash, DataType type)
{
    const int argument = recipe_of(plan).argument;
    if (plan->special_value)
        return plan->special_value;
    if (type.bits == 8) // as a rule a bool
        return argument == VARIED ? (int)(hash & 1) : !(plan->number & 2);
    if (argument != VARIED)
        return argument;
    // A later block has work only if the sizes are larger.
    const int scale = input_block_index(plan) && plan->number % 2 ? LATER_BLOCK_SCALE : 1;
    return scale * varied_arguments[hash % G_N_ELEMENTS(varied_arguments)];
}

static const LaunchArgument *constant_at(const RunPlan *plan, uint64_t address)
{
    for (guint i = 0; plan->constants && i < plan->constants->len; i++) {
        const LaunchArgument *constant = &g_array_index(plan->constants, LaunchArgument, i);
        if (g_array_index(plan->entry->parameters, Operand, constant->index).number == address &&
            (constant->is_stated || !plan->varies_constants))
            return constant;
    }
    return NULL;
}

static uint64_t hash_at(const RunPlan *plan, uint64_t address)
{
    return mixed(mixed(plan->number, 0), address);
}

char *input_address_text(const RunPlan *plan, uint64_t address)
{
    const GArray *parameters = plan->entry->parameters;
    for (guint i = 0; plan->entry->is_kernel && i < parameters->len; i++) {
        const Operand *parameter = &g_array_index(parameters, Operand, i);
        for (uint32_t at = 0; at < parameter->index; at += sizeof address) {
            const uint64_t start = input_region(hash_at(plan, parameter->number + at));
            if (start >> REGION_BITS == address >> REGION_BITS)
                return g_strdup_printf("byte %" G_GINT64_FORMAT " of %sargument %u",
                                       (int64_t)(address - start),
                                       parameter->index > sizeof address ? "a pointer in " : "", i + 1);
        }
    }
    return g_strdup(address < REGIONS_BASE ? "a __device__ variable" : "a place in global memory");
}

uint64_t input_at(const RunPlan *plan, uint64_t address, Expected expected)
{
    const DataType type = expected.type;
    const uint64_t hash = hash_at(plan, address);
    // A word that is only handed on may be either, so it is a pointer in half of the runs.
    bool is_pointer =
        type.bits == 64 && !type_is_float(type) &&
        (expected.usage & USED_AS_ADDRESS || (!(expected.usage & USED_AS_NUMBER) && plan->number % 4 < 2));
    if (in_window(address, ARGUMENTS_BASE)) {
        const LaunchArgument *constant = constant_at(plan, address);
        const int64_t number = constant ? constant->value : argument_number(plan, hash, type);
        is_pointer &= !constant;
        g_hash_table_insert(plan->inputs->arguments, GSIZE_TO_POINTER(address),
                            is_pointer ? g_strdup("pointer") : g_strdup_printf("%" G_GINT64_FORMAT, number));
        return is_pointer ? input_region(hash) : as_type(number, type);
    }
    if (is_pointer)
        return input_region(hash);
    if (recipe_of(plan).span == RISING)
        return as_type((int64_t)(address / MAX(type.bits / 8, 1) % 4096 * 3), type);
    return input_number(plan, hash, type);
}

// The lattice of values, against plain arithmetic: whatever it calls uniform must be, for every unknown part.
#include "lib/lanes/value.h"
#include "lib/pp/condition.h"
#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

enum { THREADS = 64, TRIALS = 4000, STEPS = 3, SAMPLES = 6 };

typedef struct {
    const Value *value;
    int64_t actual[SAMPLES][THREADS];
} Both;

static Both operand(Values *values, GRand *random)
{
    static const int64_t constants[] = {1, 3, 5, 16, 31, 32, 48, 64, -32, -16};
    int kind = g_rand_int_range(random, 0, 4), align = g_rand_int_range(random, 0, 7);
    int64_t constant = constants[g_rand_int_range(random, 0, G_N_ELEMENTS(constants))];
    bool non_negative = g_rand_boolean(random);
    Both both;
    for (int sample = 0; sample < SAMPLES; sample++) {
        int64_t unknown = (int64_t)g_rand_int_range(random, non_negative ? 0 : -3, 4) * (1 << align);
        for (int thread = 0; thread < THREADS; thread++)
            both.actual[sample][thread] = kind == 0 ? thread : kind == 1 ? unknown : constant;
    }
    both.value = kind == 1 ? value_unknown(values, align, non_negative) : value_table(values, both.actual[0]);
    return both;
}

// False if the operator is undefined for these numbers.
static bool apply_to_both(Values *values, const char *op, Both *left, const Both *right, const Threads *lanes)
{
    left->value = value_binary(values, op, left->value, right->value, lanes);
    for (int sample = 0; sample < SAMPLES; sample++)
        for (int thread = 0; thread < THREADS; thread++)
            if (!operator_apply(op, left->actual[sample][thread], right->actual[sample][thread],
                                &left->actual[sample][thread]) ||
                llabs(left->actual[sample][thread]) > INT32_MAX)
                return false;
    return true;
}

static void never_claims_too_much(G_GNUC_UNUSED void **state)
{
    static const char *const operators[] = {"+", "+",  "+",  "-", "*",  "/",  "%",
                                            "&", ">>", "<<", "<", "<=", "==", "|"};
    Values values = {0};
    values_init(&values, THREADS);
    Threads all = threads_first(THREADS);
    GRand *random = g_rand_new_with_seed(1);
    int proved = 0;
    for (int trial = 0; trial < TRIALS; trial++) {
        Both left = operand(&values, random);
        for (int step = 0; step < STEPS; step++) {
            Both right = operand(&values, random);
            if (!apply_to_both(&values, operators[g_rand_int_range(random, 0, G_N_ELEMENTS(operators))],
                               &left, &right, &all))
                break;
            bool uniform = value_is_uniform(&values, left.value, &all);
            proved += uniform;
            for (int i = 0; i < SAMPLES * THREADS; i++) {
                const int64_t *actual = left.actual[i / THREADS];
                int thread = i % THREADS;
                assert_true(!uniform || actual[thread] == actual[thread - thread % WARP]);
                assert_true(!value_is_exact(left.value) || actual[thread] == value_at(left.value, thread));
            }
        }
    }
    assert_true(proved > TRIALS);
    g_rand_free(random);
    values_clear(&values);
}

static void parted_lanes_keep_only_exact_values(G_GNUC_UNUSED void **state)
{
    Values values = {0};
    values_init(&values, THREADS);
    Threads all = threads_first(THREADS), first = threads_first(WARP),
            second = threads_and(&all, &first, true);
    const Value *one = value_constant(&values, 1), *two = value_constant(&values, 2);
    assert_true(value_is_uniform(&values, value_join(&values, one, &all, two, &all, false), &all));
    assert_false(value_is_uniform(&values, value_join(&values, one, &all, two, &all, true), &all));
    assert_false(value_is_uniform(
        &values, value_join(&values, values.uniform, &all, values.uniform, &all, true), &all));
    assert_int_equal(value_at(value_join(&values, one, &first, two, &second, true), WARP), 2);
    values_clear(&values);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(never_claims_too_much),
                                       cmocka_unit_test(parted_lanes_keep_only_exact_values)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}

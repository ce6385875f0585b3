// Loads and stores that are not spelled as such: `memcpy`, the tiles of matrices, and inline PTX.
#include "lib/lockstep/machine.h"

enum { TILE_SIDE = 16, ROWS_IN_A_MATRIX = 8, LANES_IN_A_ROW = 4 };

static void transfer(Machine *m, Node *node, MomentKind kind, const Vector *address, uint32_t size,
                     Vector *value)
{
    shared_access(m,
                  (Moment){kind, machine_use(m, node), .address = address, .size = size, .lanes = m->present},
                  value);
}

static bool is_shared(const Machine *m, const Vector *address)
{
    return lockstep_is_shared(address->at[first_lane(m->present)]);
}

// Which lane moves which element of a tile is not specified, so they take turns by pairs, as the hardware
// does.
static void move_tile(Machine *m, Node *node, MomentKind kind, const Vector *start, const Vector *pitch)
{
    const Type *pointer = &node->kids[kind == MOMENT_LOAD]->type;
    uint64_t step = pointer->step ? pointer->step : WORD;
    uint64_t side = pitch->at[first_lane(m->present)] < TILE_SIDE ? TILE_SIDE / 2 : TILE_SIDE;
    for (uint64_t turn = 0; turn < side * side / WARP && is_shared(m, start); turn++) {
        Vector address = {.made = start->made | pitch->made}, values = vector_of(0, MADE_DATA | MADE_BLINDLY);
        EACH_LANE (lane, m->present) {
            uint64_t element = turn / 2 * 2 * WARP + lane % WARP * 2 + turn % 2;
            address.at[lane] =
                (int64_t)((uint64_t)start->at[lane] +
                          (element / side * (uint64_t)pitch->at[lane] + element % side) * step);
        }
        transfer(m, node, kind, &address, (uint32_t)step, &values);
    }
}

static void copy_bytes(Machine *m, Node *node, const Vector *arguments)
{
    const bool fills = strstr(node->name, "set");
    const int64_t count = arguments[2].at[first_lane(m->present)];
    const uint32_t size = arguments[2].made ? 1 : (uint32_t)CLAMP(count, 1, INT32_MAX);
    Vector value =
        fills ? arguments[1]
              : vector_make_up(m, (Type){.kind = TYPE_INTEGER}, &arguments[1], 0, MADE_DATA | MADE_BLINDLY);
    if (!fills && is_shared(m, &arguments[1]))
        transfer(m, node, MOMENT_LOAD, &arguments[1], size, &value);
    if (is_shared(m, &arguments[0]))
        transfer(m, node, MOMENT_STORE, &arguments[0], size, &value);
}

bool machine_transfer(Machine *m, Node *node, const Vector *arguments)
{
    const char *name = node->name;
    if (node->count < 3)
        return false;
    if (among(name, "load_matrix_sync store_matrix_sync"))
        move_tile(m, node, name[0] == 'l' ? MOMENT_LOAD : MOMENT_STORE, &arguments[name[0] == 'l'],
                  &arguments[2]);
    else if (among(name, "memcpy memmove memset __builtin_memcpy __builtin_memset"))
        copy_bytes(m, node, arguments);
    else
        return false;
    return true;
}

// Each of the first lanes names a row, and four lanes share the words of that.
static void move_matrices(Machine *m, Node *node, MomentKind kind, const Vector *rows, const char *qualifiers)
{
    const LaneSet matrices = strstr(qualifiers, ".x4") ? 4 : strstr(qualifiers, ".x2") ? 2 : 1;
    for (LaneSet matrix = 0; matrix < matrices; matrix++) {
        Vector address = {.made = rows->made}, values = vector_of(0, MADE_DATA | MADE_BLINDLY);
        EACH_LANE (lane, m->present) {
            const LaneSet giver = (lane & WARP) + matrix * ROWS_IN_A_MATRIX + lane % WARP / LANES_IN_A_ROW;
            address.at[lane] = (int64_t)((uint64_t)rows->at[giver] + lane % LANES_IN_A_ROW * WORD);
        }
        transfer(m, node, kind, &address, WORD, &values);
    }
    machine_note(m, MOMENT_MATRIX, node);
}

static uint32_t size_in(const char *qualifiers)
{
    const char *type = strrchr(qualifiers, '.'), *vector = strstr(qualifiers, ".v4");
    vector = vector ? vector : strstr(qualifiers, ".v2");
    const uint32_t bits = (uint32_t)g_ascii_strtoull(type + strcspn(type, "0123456789"), NULL, 10);
    return MAX(bits / CHAR_BIT, 1) * (vector ? (uint32_t)(vector[2] - '0') : 1);
}

static int64_t number_in(const GMatchInfo *match, int group)
{
    g_autofree char *digits = g_match_info_fetch(match, group);
    return digits ? g_ascii_strtoll(digits, NULL, 0) : 0;
}

// The groups of the pattern below.
enum { GUARD = 1, OPCODE, QUALIFIERS, ADDRESS, OFFSET_OPERAND, OFFSET, SOURCE };

static void run_transfer(Machine *m, Node *node, const GMatchInfo *match, const Vector *inputs,
                         Vector *result)
{
    g_autofree char *opcode = g_match_info_fetch(match, OPCODE),
                    *qualifiers = g_match_info_fetch(match, QUALIFIERS);
    const int64_t operand = number_in(match, ADDRESS), source = number_in(match, SOURCE),
                  shift = number_in(match, OFFSET_OPERAND);
    if (MAX(MAX(operand, source), shift) >= node->count)
        return;
    const bool is_matrix = strstr(opcode, "matrix");
    Vector address = strstr(qualifiers, ".shared") ? shared_at_offset(m, inputs[operand]) : inputs[operand];
    EACH_LANE (lane, m->present)
        address.at[lane] = (int64_t)((uint64_t)address.at[lane] +
                                     (uint64_t)(shift ? inputs[shift].at[lane] : number_in(match, OFFSET)));
    if (!is_shared(m, &address) && !strstr(qualifiers, ".volatile"))
        return;
    const bool is_atomic = among(opcode, "atom red") || strstr(qualifiers, ".relaxed");
    const MomentKind kind = is_atomic ? MOMENT_ATOMIC : opcode[0] == 'l' ? MOMENT_LOAD : MOMENT_STORE;
    Vector value = opcode[0] == 's' && source
                       ? inputs[source]
                       : vector_make_up(m, (Type){.kind = TYPE_INTEGER}, &address, 0, MADE_DATA);
    if (strstr(qualifiers, ".acq") || strstr(qualifiers, ".release"))
        machine_note(m, MOMENT_UNSEEN, node);
    else if (is_matrix)
        move_matrices(m, node, kind, &address, qualifiers);
    else
        transfer(m, node, kind, &address, size_in(qualifiers), &value);
    *result = kind == MOMENT_LOAD ? value : *result;
}

// A predicate is mostly `setp.ne p, %N, 0`. No lane is known to pass another.
static LaneSet lanes_under(Machine *m, const Node *node, const char *guard, const char *text,
                           const Vector *inputs)
{
    const char *test = strstr(text, "setp.ne"), *operand = test ? strchr(test, '%') : NULL;
    char *rest = NULL;
    const uint64_t number = operand ? g_ascii_strtoull(operand + 1, &rest, 10) : 0;
    if (!number || number >= (uint64_t)node->count || rest[strspn(rest, ", ")] != '0' ||
        strstr(test + 1, "setp"))
        return 0;
    const LaneSet passing = machine_lanes_where(m, &inputs[number]);
    return guard[1] == '!' ? m->present & ~passing : passing;
}

static gpointer compile_pattern(G_GNUC_UNUSED gpointer unused)
{
    return g_regex_new("(?:^|[;{])\\s*(@!?\\w+\\s+)?(ldmatrix|stmatrix|ld|st|atom|red|cp(?=\\.async\\.c[ag]))"
                       "((?:\\.[\\w:]+)+)[^;\\[]*"
                       "\\[\\s*%(\\d+)\\s*(?:\\+\\s*(?:%(\\d+)|(\\w+))\\s*)?\\](?:\\s*,[\\s{]*%(\\d+))?",
                       G_REGEX_RAW, 0, NULL);
}

void machine_asm_transfers(Machine *m, Node *node, const Asm *statement, const Vector *inputs, Vector *result)
{
    static GOnce pattern = G_ONCE_INIT;
    const char *text = statement->text->str;
    if (strstr(text, "cvta.to.shared") && !strchr(text, '[') && node->count == 2)
        *result = shared_offset(m, inputs[1]);
    if (!strchr(text, '['))
        return;
    g_autoptr(GMatchInfo) match = NULL;
    for (g_regex_match(g_once(&pattern, compile_pattern, NULL), text, 0, &match); g_match_info_matches(match);
         g_match_info_next(match, NULL)) {
        const LaneSet present = m->present;
        g_autofree char *guard = g_match_info_fetch(match, GUARD);
        m->present = *guard ? lanes_under(m, node, guard, text, inputs) : present;
        if (m->present)
            run_transfer(m, node, match, inputs, result);
        m->present = present;
    }
}

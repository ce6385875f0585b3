// Decodes the dotted name of an instruction, such as `mad.lo.cc.u32`. No name is an error: one that is not
// known becomes OP_OTHER.
#include "lib/trial/code.h"

#include <stdlib.h>

G_STATIC_ASSERT(MODIFIER_COUNT <= 64);

typedef struct {
    const char *name;
    Opcode opcode;
    uint8_t fewest_operands;
} Mnemonic;

// clang-format off
static const Mnemonic mnemonics[] = {
    {"mov", OP_MOV, 2}, {"cvt", OP_CVT, 2}, {"cvta", OP_CVTA, 2}, {"isspacep", OP_ISSPACEP, 2},
    {"setp", OP_SETP, 3}, {"set", OP_SET, 3}, {"selp", OP_SELP, 4}, {"slct", OP_SLCT, 4},
    {"add", OP_ADD, 3}, {"addc", OP_ADDC, 3}, {"sub", OP_SUB, 3}, {"subc", OP_SUBC, 3}, {"mul", OP_MUL, 3},
    {"mad", OP_MAD, 4}, {"fma", OP_MAD, 4}, {"madc", OP_MADC, 4}, {"mul24", OP_MUL24, 3},
    {"mad24", OP_MAD24, 4}, {"sad", OP_SAD, 4}, {"div", OP_DIV, 3}, {"rem", OP_REM, 3}, {"abs", OP_ABS, 2},
    {"neg", OP_NEG, 2}, {"min", OP_MIN, 3}, {"max", OP_MAX, 3}, {"and", OP_AND, 3}, {"or", OP_OR, 3},
    {"xor", OP_XOR, 3}, {"not", OP_NOT, 2}, {"cnot", OP_CNOT, 2}, {"lop3", OP_LOP3, 5}, {"shl", OP_SHL, 3},
    {"shr", OP_SHR, 3}, {"shf", OP_SHF, 4}, {"popc", OP_POPC, 2}, {"clz", OP_CLZ, 2}, {"bfind", OP_BFIND, 2},
    {"fns", OP_FNS, 4}, {"brev", OP_BREV, 2}, {"bfe", OP_BFE, 4}, {"bfi", OP_BFI, 5}, {"bmsk", OP_BMSK, 3},
    {"szext", OP_SZEXT, 3}, {"prmt", OP_PRMT, 4}, {"dp4a", OP_DP4A, 4}, {"dp2a", OP_DP2A, 4},
    {"vadd", OP_VADD, 3}, {"vsub", OP_VSUB, 3}, {"vabsdiff", OP_VABSDIFF, 3}, {"vavrg", OP_VAVRG, 3},
    {"vmin", OP_VMIN, 3}, {"vmax", OP_VMAX, 3}, {"vshl", OP_VSHL, 3}, {"vshr", OP_VSHR, 3},
    {"vset", OP_VSET, 3}, {"vmad", OP_VMAD, 4},
    {"rcp", OP_RCP, 2}, {"sqrt", OP_SQRT, 2}, {"rsqrt", OP_RSQRT, 2}, {"ex2", OP_EX2, 2}, {"lg2", OP_LG2, 2},
    {"sin", OP_SIN, 2}, {"cos", OP_COS, 2}, {"tanh", OP_TANH, 2}, {"copysign", OP_COPYSIGN, 3},
    {"ld", OP_LD, 2}, {"ldu", OP_LD, 2}, {"st", OP_ST, 2}, {"atom", OP_ATOM, 3}, {"red", OP_RED, 2},
    {"cp", OP_CP_ASYNC, 0}, {"mbarrier", OP_MBARRIER, 1},
    {"bra", OP_BRA, 1}, {"brx", OP_BRX, 2}, {".branchtargets", OP_TARGETS, 1}, {"call", OP_CALL, 1},
    {"ret", OP_RET, 0}, {"exit", OP_EXIT, 0}, {"trap", OP_TRAP, 0}, {"brkpt", OP_TRAP, 0},
    {"nanosleep", OP_SLEEP, 1}, {"bar", OP_BARRIER, 0}, {"barrier", OP_BARRIER, 0},
    {"activemask", OP_ACTIVEMASK, 1}, {"shfl", OP_SHFL, 4}, {"vote", OP_VOTE, 2}, {"match", OP_MATCH, 2},
    {"redux", OP_REDUX, 2}, {"elect", OP_ELECT, 1},
    // The first operand of these is no result.
    {"stackrestore", OP_NOTHING, 0}, {"pmevent", OP_NOTHING, 0}, {"setmaxnreg", OP_NOTHING, 0},
};

static const struct {
    const char *name;
    uint8_t outcomes;
} comparisons[] = {
    {"eq", IS_EQUAL}, {"ne", IS_LESS | IS_GREATER}, {"lt", IS_LESS}, {"le", IS_LESS | IS_EQUAL},
    {"gt", IS_GREATER}, {"ge", IS_GREATER | IS_EQUAL}, {"lo", IS_LESS}, {"ls", IS_LESS | IS_EQUAL},
    {"hi", IS_GREATER}, {"hs", IS_GREATER | IS_EQUAL}, {"num", IS_LESS | IS_EQUAL | IS_GREATER},
    {"nan", IS_UNORDERED}, {"equ", IS_UNORDERED | IS_EQUAL}, {"neu", IS_UNORDERED | IS_LESS | IS_GREATER},
    {"ltu", IS_UNORDERED | IS_LESS}, {"leu", IS_UNORDERED | IS_LESS | IS_EQUAL},
    {"gtu", IS_UNORDERED | IS_GREATER}, {"geu", IS_UNORDERED | IS_GREATER | IS_EQUAL},
};
// clang-format on

bool data_type_named(const char *name, DataType *type)
{
    if (same(name, "pred")) {
        *type = (DataType){TYPE_BITS, 1, 1};
        return true;
    }
    if (among(name, "tf32 e4m3x2 e5m2x2 e2m1x2 e2m3x2 e3m2x2 ue8m0x2 e4m3 e5m2 texref samplerref surfref")) {
        *type = (DataType){TYPE_EXOTIC, g_str_has_suffix(name, "ref") ? 64 : 32, 1};
        return true;
    }
    static const char letters[] = "busf"; // in the order of TypeKind
    const bool is_bfloat = g_str_has_prefix(name, "bf16");
    const char *letter = *name ? strchr(letters, *name) : NULL;
    if (!letter || !g_ascii_isdigit(name[1 + is_bfloat]))
        return false;
    char *rest;
    const unsigned long bits = strtoul(name + 1 + is_bfloat, &rest, 10);
    const unsigned parts = same(rest, "x2") ? 2 : 1;
    const TypeKind kind = is_bfloat ? TYPE_BFLOAT : (TypeKind)(letter - letters);
    const unsigned long least = kind >= TYPE_FLOAT ? 16 : 2,
                        most = kind == TYPE_BITS && parts == 1 ? 128 : 64;
    if ((*rest && parts == 1) || bits < least || bits > most / parts || bits & (bits - 1))
        return false;
    *type = (DataType){kind, bits * parts, parts};
    return true;
}

static void add_modifier(Form *form, const char *word)
{
#define MODIFIER_NAME(name) #name,
    static const char *const names[] = {MODIFIERS(MODIFIER_NAME)};
    word = among(word, "release acq_rel") ? "acquire" : word; // each makes a thread's accesses another's past
    for (size_t i = 0; i < G_N_ELEMENTS(names); i++)
        form->modifiers |= (uint64_t)same(word, names[i]) << i;
    for (size_t i = 0; i < G_N_ELEMENTS(comparisons); i++)
        if (same(word, comparisons[i].name))
            form->comparison = comparisons[i].outcomes;
    // The first space is that of the destination.
    if (form->space == SPACE_GENERIC)
        form->space = among(word, "global const")        ? SPACE_GLOBAL
                      : g_str_has_prefix(word, "shared") ? SPACE_SHARED
                      : same(word, "local")              ? SPACE_LOCAL
                      : g_str_has_prefix(word, "param")  ? SPACE_PARAM
                                                         : SPACE_GENERIC;
}

static void set_opcode(Form *form, char *mnemonic)
{
    const size_t length = strlen(mnemonic);
    if (*mnemonic == 'v' && strchr("24", mnemonic[length - 1])) {
        form->simd_parts = mnemonic[length - 1] - '0';
        mnemonic[length - 1] = '\0';
    }
    for (size_t i = 0; i < G_N_ELEMENTS(mnemonics); i++)
        if (same(mnemonic, mnemonics[i].name)) {
            form->opcode = mnemonics[i].opcode;
            form->fewest_operands = mnemonics[i].fewest_operands;
        }
    if (same(mnemonic, "bar"))
        form->modifiers |= UINT64_C(1) << MODIFIER_aligned;
}

static void refine_opcode(Form *form)
{
    if (form->opcode == OP_BARRIER && HAS(form, warp))
        form->opcode = OP_SYNCWARP;
    if (form->opcode == OP_BARRIER && HAS(form, cluster))
        form->opcode = OP_CLUSTER;
    if (strstr(form->name, "mma.sync") && !strstr(form->name, "wgmma"))
        form->opcode = OP_MATRIX;
    if (form->opcode == OP_CP_ASYNC && HAS(form, mbarrier) && HAS(form, arrive))
        form->opcode = HAS(form, noinc) ? OP_MBARRIER : OP_NOTHING;
    if (form->opcode == OP_CP_ASYNC && (HAS(form, bulk) || form->space != SPACE_SHARED))
        form->opcode = OP_NOTHING;
    if (form->opcode >= OP_SHFL)
        form->fewest_operands += HAS(form, sync);
    for (size_t i = 0; i < G_N_ELEMENTS(form->types); i++)
        if (form->types[i].kind == TYPE_EXOTIC && form->opcode < OP_LD)
            form->opcode = OP_OTHER;
}

const Form *form_for(Code *code, const char *name)
{
    Form *form = g_hash_table_lookup(code->forms, name);
    if (form)
        return form;
    form = g_new0(Form, 1);
    form->name = g_strdup(name);
    g_hash_table_insert(code->forms, form->name, form);

    g_autofree char *words = g_strdup(name);
    char *rest = strchr(words + 1, '.');
    if (rest)
        *rest++ = '\0';
    set_opcode(form, words);
    size_t count = 0;
    DataType type = {TYPE_BITS, 32, 1};
    for (const char *word; (word = strsep(&rest, "."));) {
        if (!data_type_named(word, &type))
            add_modifier(form, word);
        else if (count < G_N_ELEMENTS(form->types))
            form->types[count++] = type;
    }
    while (count < G_N_ELEMENTS(form->types))
        form->types[count++] = type;
    form->stored_type = form->types[0];
    form->stored_type.bits = CLAMP(form->types[0].bits, 8, 64); // 128 bits are two registers
    refine_opcode(form);
    return form;
}

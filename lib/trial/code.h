// A PTX file, decoded for execution. Names are gone: a register is a slot of its function's frame, a label is
// an index, and a variable is its address.
#pragma once

#include "lib/trial/trial.h"

enum { WARP_SIZE = 32, MAX_THREADS = 1024 };

// Shared and local addresses count from 0, and appear in the generic space through a window each. Variables
// of the module and the kernel's arguments lie in global memory, above what a small number could address.
#define SHARED_WINDOW (UINT64_C(1) << 40)
#define LOCAL_WINDOW (UINT64_C(2) << 40)
#define WINDOW_SIZE (UINT64_C(1) << 32)
#define ARGUMENTS_BASE (UINT64_C(3) << 40)
#define FUNCTIONS_BASE (UINT64_C(4) << 40)
#define VARIABLES_BASE (UINT64_C(5) << 40)
#define REGIONS_BASE (UINT64_C(1) << 48)

enum { FUNCTION_STRIDE = 16 };
// Shared variables lie far apart, so that an index past the end of one does not land in the next.
enum { SHARED_STRIDE = 1 << 20, DYNAMIC_SHARED = SHARED_STRIDE };

// clang-format off
typedef enum {
    OP_OTHER, // its results are a hash of its operands
    OP_NOTHING, OP_MOV, OP_CVT, OP_CVTA, OP_ISSPACEP, OP_SETP, OP_SET, OP_SELP, OP_SLCT,
    OP_ADD, OP_ADDC, OP_SUB, OP_SUBC, OP_MUL, OP_MAD, OP_MADC, OP_MUL24, OP_MAD24, OP_SAD, OP_DIV, OP_REM,
    OP_ABS, OP_NEG, OP_MIN, OP_MAX, OP_AND, OP_OR, OP_XOR, OP_NOT, OP_CNOT, OP_LOP3, OP_SHL, OP_SHR, OP_SHF,
    OP_POPC, OP_CLZ, OP_BFIND, OP_FNS, OP_BREV, OP_BFE, OP_BFI, OP_BMSK, OP_SZEXT, OP_PRMT, OP_DP4A, OP_DP2A,
    OP_VADD, OP_VSUB, OP_VABSDIFF, OP_VAVRG, OP_VMIN, OP_VMAX, OP_VSHL, OP_VSHR, OP_VSET, OP_VMAD,
    OP_RCP, OP_SQRT, OP_RSQRT, OP_EX2, OP_LG2, OP_SIN, OP_COS, OP_TANH, OP_COPYSIGN,
    OP_LD, OP_ST, OP_ATOM, OP_RED, OP_CP_ASYNC, OP_MBARRIER,
    OP_BRA, OP_BRX, OP_TARGETS, OP_CALL, OP_RET, OP_EXIT, OP_TRAP, OP_SLEEP,
    OP_BARRIER, OP_CLUSTER, OP_MATRIX, OP_ACTIVEMASK,
    OP_SHFL, OP_VOTE, OP_MATCH, OP_REDUX, OP_ELECT, OP_SYNCWARP, // the warp operations come last
} Opcode;

#define MODIFIERS(X) \
    X(hi) X(lo) X(wide) X(cc) X(sat) X(relu) X(pack) X(rni) X(rzi) X(rmi) X(rpi) X(rz) X(rm) X(rp) X(NaN) \
    X(and) X(or) X(xor) X(add) X(min) X(max) X(inc) X(dec) X(cas) X(exch) X(popc) X(po) X(shr7) X(shr15) \
    X(up) X(down) X(bfly) X(all) X(any) X(uni) X(ballot) X(sync) X(arrive) X(red) X(warp) X(aligned) \
    X(to) X(l) X(clamp) X(shiftamt) X(f4e) X(b4e) X(rc8) X(ecl) X(ecr) X(rc16) \
    X(async) X(bulk) X(cluster) X(mbarrier) X(noinc) X(init) X(arrive_drop) X(test_wait) X(try_wait) X(parity) \
    X(volatile) X(relaxed) X(acquire)
// clang-format on

#define MODIFIER_ID(name) MODIFIER_##name,
enum { MODIFIERS(MODIFIER_ID) MODIFIER_COUNT };
#define HAS(form, name) (((form)->modifiers >> MODIFIER_##name & 1) != 0)

typedef enum { SPACE_GENERIC, SPACE_GLOBAL, SPACE_SHARED, SPACE_LOCAL, SPACE_PARAM } Space;
typedef enum { TYPE_BITS, TYPE_UNSIGNED, TYPE_SIGNED, TYPE_FLOAT, TYPE_BFLOAT, TYPE_EXOTIC } TypeKind;

typedef struct __attribute__((aligned(4))) {
    uint8_t kind;  // TypeKind
    uint8_t bits;  // of the whole; 1 for a predicate
    uint8_t parts; // 2 for a pair such as .f16x2
} DataType;

// A comparison is the set of outcomes for which it holds.
enum { IS_LESS = 1, IS_EQUAL = 2, IS_GREATER = 4, IS_UNORDERED = 8 };

// What the dotted name of an instruction says. Equal names share one.
typedef struct {
    char *name;
    Opcode opcode;
    DataType types[3];    // in the order of the name; the last one fills the rest
    DataType stored_type; // what one register of it is in memory
    Space space;
    uint8_t comparison;
    uint8_t simd_parts; // of a video instruction
    uint8_t fewest_operands;
    uint64_t modifiers;
} Form;

typedef enum {
    OPERAND_NONE, // `_`
    OPERAND_REGISTER,
    OPERAND_NUMBER,
    OPERAND_DOUBLE,  // a literal that the instruction's type has yet to round
    OPERAND_SPECIAL, // `index` is a Special
    OPERAND_FRAME,   // a local variable or a parameter, `number` bytes into the frame
    OPERAND_LABEL,
    OPERAND_LIST, // `count` operands from `index` on, in the function's pool
} OperandKind;

// clang-format off
typedef enum {
    SPECIAL_TID = 0, SPECIAL_NTID = 3, SPECIAL_CTAID = 6, SPECIAL_NCTAID = 9, // each with x, y and z
    SPECIAL_LANEID = 12, SPECIAL_WARPID, SPECIAL_LANEMASK_EQ, SPECIAL_LANEMASK_LT, SPECIAL_LANEMASK_LE,
    SPECIAL_LANEMASK_GT, SPECIAL_LANEMASK_GE, SPECIAL_CLOCK, SPECIAL_SHARED_SIZE, SPECIAL_GRID_WORKSPACE,
    SPECIAL_ONE, SPECIAL_ZERO,
} Special;
// clang-format on

enum { SELECT_WORD, SELECT_BYTE, SELECT_HALF = SELECT_BYTE + 4, SELECT_OTHER = SELECT_HALF + 2 };

typedef struct {
    uint8_t kind;         // OperandKind
    bool negated : 1;     // by `!` or `-`
    bool is_address : 1;  // in brackets
    uint8_t selector : 4; // the part of a register that a video instruction takes
    uint16_t count;
    uint32_t index;  // a register's slot; the size of a variable in the frame
    uint64_t number; // added to a register in an address
} Operand;

// A place in the source. Equal places share one, so copies that nvcc made of a call have the same.
typedef struct Origin {
    unsigned file, line, column;
    const struct Origin *inlined_at;
    bool caller_is_guessed; // the PTX leaves open which of several `inlined_at` is meant
} Origin;

enum { NO_REGISTER = 0 }; // slot 0 belongs to no name

typedef struct {
    const Form *form;
    const Origin *origin; // NULL without -lineinfo
    uint32_t first;       // of its operands, in the function's pool
    uint32_t guard;       // a predicate register
    uint32_t flag;        // the `p` of `d|p`
    uint32_t ptx_line;
    uint16_t count;
    uint8_t opcode; // that of the form, unless the operands rule it out
    bool guard_negated : 1;
    bool has_label : 1;
} Instruction;

enum { USED_AS_ADDRESS = 1, USED_AS_NUMBER = 2, USED_IN_EXCHANGE = 4 };

typedef struct {
    char *name;
    unsigned number;
    bool is_kernel, has_body;
    GArray *parameters, *results; // Operand; for a kernel, numbers whose `index` is their size
    GArray *instructions;         // Instruction
    GArray *operands;             // Operand
    uint32_t registers, frame_size;
    GArray *variable_starts; // uint64_t, ascending: where in the frame a variable is known to begin
    uint8_t *usage;          // USED_ flags for each register
    int required_block[3], largest_block[3]; // .reqntid and .maxntid, or 0
} CodeFunction;

typedef struct {
    uint64_t address, size;
    GByteArray *bytes; // the rest is zero
} InitialData;

// Where the variables of a module lie. Compilations of one unit share it, so that they read the same inputs.
typedef struct {
    GHashTable *addresses; // a variable's name, size and rank among its namesakes -> its address
    uint64_t next_global;
    size_t shared_count;
} Addresses;

struct Code {
    Addresses *addresses;
    GHashTable *by_name;  // CodeFunction *
    GPtrArray *functions; // CodeFunction *
    GArray *initial;      // InitialData, by address
    GArray *shared_sizes; // uint64_t for each SHARED_STRIDE of shared memory
    GHashTable *files;    // number -> interned name
    GHashTable *forms, *origins;
    size_t instruction_count;
};

static inline const Operand *pooled_operand(const CodeFunction *function, uint32_t index)
{
    return &g_array_index(function->operands, Operand, index);
}

// An operand that the instruction lacks reads as 0.
static inline const Operand *operand_of(const CodeFunction *function, const Instruction *at, unsigned index)
{
    static const Operand none;
    return index < at->count ? pooled_operand(function, at->first + index) : &none;
}

// A single operand counts as a list of one.
static inline unsigned element_count(const Operand *operand)
{
    return operand->kind == OPERAND_LIST ? operand->count : 1;
}

static inline const Operand *element_of(const CodeFunction *function, const Operand *operand, unsigned index)
{
    return operand->kind == OPERAND_LIST ? pooled_operand(function, operand->index + index) : operand;
}

static inline bool is_warp_operation(const Instruction *instruction)
{
    return instruction->opcode >= OP_SHFL;
}

static inline bool type_is_float(DataType type)
{
    return type.kind == TYPE_FLOAT || type.kind == TYPE_BFLOAT;
}

// code.c
Code *code_new(const Code *sibling);
CodeFunction *code_function_new(bool is_kernel);
void code_function_free(gpointer data);
// NULL if the address is not that of a function.
const CodeFunction *code_function_at(const Code *code, uint64_t address);

// origins.c: sets of Origin *. The second owns nothing, and disregards `inlined_at`.
GHashTable *origins_new(void);
GHashTable *origins_new_by_line(void);

// forms.c
const Form *form_for(Code *code, const char *name);
bool data_type_named(const char *name, DataType *type);

// usage.c: fills the function's `usage` and `variable_starts`.
void find_usage(CodeFunction *function);

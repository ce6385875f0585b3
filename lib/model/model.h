// The program model: functions as small trees, free of libclang. Positions are pieces of the unit's stream.
// A worker process builds it in memory that it shares with its parent, which then adds what it learns.
#pragma once

#include "lib/model/index.h"

typedef enum {
    TYPE_UNKNOWN,
    TYPE_BOOL,
    TYPE_INTEGER,
    TYPE_FLOAT,
    TYPE_POINTER,
    TYPE_ARRAY,
    TYPE_RECORD,
} TypeKind;

typedef struct {
    uint8_t kind;
    uint8_t bits; // of an integer; also of an unknown type that is one in the build that was parsed
    bool is_signed : 1;
    bool is_const : 1;
    bool is_volatile : 1; // it, or what it points to
    bool is_reference : 1;
    bool is_union : 1;
    bool is_enum : 1;
    bool is_integral : 1;      // a template's parameter that only an integer can stand for
    bool has_constructors : 1; // a class that is not plain data
    // Bytes of it, and of what it points to or is an array of; 0 if not known. They hold for the build that
    // was parsed and may rest on a stub, so no mask may depend on them.
    uint32_t size, step;
} Type;

typedef enum {
    // Values
    NODE_CONSTANT, // value
    NODE_UNIFORM,  // unknown, but the same in every thread
    NODE_VARYING,  // unknown; its kids are evaluated
    NODE_THREAD,   // name: threadIdx, blockDim, blockIdx or gridDim; value: the axis
    NODE_UNARY,    // name: the operator
    NODE_BINARY,
    NODE_CAST,
    NODE_ASSIGN,    // name: the operator without its `=`, or ""; `postfix` for x++
    NODE_SEQUENCE,  // its last kid is the value
    NODE_LOGICAL,   // && or ||: left, right
    NODE_CHOICE,    // test, then, else
    NODE_AGGREGATE, // kids are NODE_MEMBER
    NODE_MEMBER,    // name; one kid
    NODE_LAMBDA,    // kids as in an aggregate; `at` is the `{` of its body
    NODE_ADDRESS,
    NODE_CALL,     // see Call; kids are the arguments
    NODE_FUNCTION, // a function named but not called; see Call
    NODE_ASM,      // kids are the operands; `at` is the keyword
    NODE_DECLARE,  // value: the variable; its kid is the initialiser, if any
    NODE_CLOBBER,  // its kid may have been written, or its address kept
    NODE_IMPLIED,  // its kids run here, but are spelled elsewhere or nowhere; value: an Implication

    // Places
    NODE_VARIABLE, // value: the index in Function.variables
    NODE_GLOBAL, // name; `shared` if __shared__, and `overlaps` if of dynamic size; value: its declaration's
                 // piece
    NODE_FIELD,  // name; value: one more than its offset in bytes, or 0
    NODE_INDEX,  // value: the hidden variable that holds the first element of a constant array, or 0
    NODE_DEREFERENCE,

    // Statements. `at` is the keyword.
    NODE_BLOCK,
    NODE_EXPRESSION, // kids are expressions and declarations
    NODE_IF,         // these three have the kids of ControlPart, NULL where missing
    NODE_LOOP,
    NODE_SWITCH,
    NODE_CASE, // the value; none for `default`
    NODE_LABEL,
    NODE_BREAK,
    NODE_CONTINUE,
    NODE_RETURN,
    NODE_GOTO,
    NODE_OPAQUE, // code that may run any number of times, in any lanes: the body of an unknown loop macro
} NodeKind;

typedef enum {
    IMPLIED_BY_DEFAULT_ARGUMENT,
    IMPLIED_BY_CONSTRUCTION, // of members and bases, or their initialisers; also their assignment
    IMPLIED_BY_SYNTAX,       // of a range-based `for` or a structured binding
    IMPLIED_BY_DESTRUCTION,  // of a local, at the end of its block
    IMPLIED_BY_LIBRARY,      // code that we do not have may run the kids in any lanes
    IMPLIED_BY_MACRO,        // the same for the arguments of a macro that we do not have
} Implication;

typedef enum { PART_INIT, PART_DECLARE, PART_TEST, PART_STEP, PART_BODY, PART_ELSE, PART_COUNT } ControlPart;

typedef struct Function Function;
typedef struct Declaration Declaration;
typedef struct Node Node;

typedef enum {
    CALL_PROJECT,  // resolved to `declaration`
    CALL_EXTERNAL, // resolved to the toolkit or the standard library
    CALL_BY_NAME,  // not resolved
    CALL_INDIRECT, // through a pointer or an object of unknown type
} CallKind;

typedef struct {
    CallKind kind;
    Declaration *declaration;
    Function *target;    // its definition, if the unit has one
    Node *object;        // or the pointer that is called
    Node *block;         // of a launch
    Node *configuration; // the other arguments of its `<<<>>>`; may be NULL
    Node *implied;       // what else it runs: default arguments, members' constructors, callbacks
    bool launches, constructs, as_member, qualified, is_operator;
    bool expands_pack;       // so it may have any number of arguments
    bool resolves_otherwise; // another build may choose another overload or specialisation
    bool has_unsure_types;   // any overload, that is
    bool is_unspelled;       // no token of the caller stands for it
    // How an implicit construction can be written out after piece `spell_after`; each `@` stands for its
    // arguments. May be NULL.
    const char *spelling;
    uint32_t spell_after;
    int written; // how many arguments are spelled; the rest are defaults

    // Set by the parent.
    bool is_open; // it may also run something that is not among its targets
    struct Site *site;
    GPtrArray *targets;      // Function *: what it may run
    GPtrArray *declarations; // Declaration *: what it may name
} Call;

struct Node {
    uint8_t kind;
    Type type;
    bool postfix : 1;
    bool shared : 1;
    bool may_be_written : 1;   // an argument that binds to a reference, as far as is known
    bool tests_last : 1;       // do-while
    bool unvotable : 1;        // its test is not spelled, or is a value too, as in `a ?: b`
    bool has_member_range : 1; // a range-based `for` that calls the members `begin` and `end`
    bool overlaps : 1;         // a field that may not hold what was last stored under its name
    bool captured : 1;         // a field of a lambda
    bool repeats : 1;          // a fold or a pack expansion, which runs its kids any number of times
    bool is_variant : 1;       // another build has other code here
    bool has_unsure_type : 1;  // an argument or a truth value to which another build may give another type
    bool may_jump : 1;         // a statement that may be a macro from a missing header
    bool on_warp_size : 1;     // a constant that rests on a default for the warp's size
    bool has_usual_value : 1;  // a NODE_UNIFORM whose `value` holds in the build that was parsed
    uint32_t first, last, at;
    uint32_t open, close; // the brackets of a call or of a statement's header; NOWHERE if it has none
    int count;
    int64_t value;
    const char *name;
    Node **kids;
    Call *call;
};

#define EACH_CHILD(kid, node)                                                                                \
    for (Node *kid = NULL, **kid##_at = (node)->kids; kid##_at && kid##_at < (node)->kids + (node)->count;   \
         kid##_at++)                                                                                         \
        if ((kid = *kid##_at) != NULL)

// A place that is reached through a pointer to volatile, or a volatile variable outside functions.
static inline bool node_is_volatile_memory(const Node *node)
{
    if (node->kind == NODE_INDEX || node->kind == NODE_DEREFERENCE)
        return node->kids[0]->type.is_volatile;
    return (node->kind == NODE_GLOBAL || node->kind == NODE_FIELD) && node->type.is_volatile &&
           node->type.kind != TYPE_POINTER;
}

// A range-based `for` over an object. Off all paths, no node stands for the calls of its members.
static inline bool node_runs_iterator(const Node *node)
{
    return node->kind == NODE_LOOP && node->unvotable && node->kids[PART_TEST]->kind != NODE_UNIFORM;
}

static inline const Node *node_uncast(const Node *node)
{
    while (node->kind == NODE_CAST)
        node = node->kids[0];
    return node;
}

typedef struct {
    const char *name;
    uint32_t at;
    Type type;
    Node *default_value;
    Node *constant_value;   // the initialiser of a local that cannot change
    int element_count;      // of the first hidden variable of an array; the others follow it
    bool is_binding;        // a structured one
    bool only_dereferenced; // a pointer parameter that is used as `*p` and `p->field` alone, and so acts as a
                            // reference
    bool untracked;         // it may hold anything at any time: a pack, or what unseen code writes
    bool is_lost_shared;    // __shared__, but an error has made it a local
    bool may_call_back;     // its type has members on a path that run without being named
} Variable;

// One spelling of a function's head, with or without a body.
struct Declaration {
    Declaration *next;
    const char *name;
    const char *identity;   // equal for a function's declarations and its specialisations
    const char *scope;      // qualified name of the class or namespace
    const char *class_name; // NULL outside a class
    uint32_t class_first, class_last;
    uint32_t first, last, at, open, close;
    uint32_t body; // its `{`, or NOWHERE
    bool is_first, is_specialisation, is_template, is_kernel, is_device, is_host, is_static, is_virtual;
    bool is_constructor, is_lambda, is_public, is_external;
    bool is_plain_host, has_c_linkage, launches;
    bool has_known_calls; // a destructor of which every call in this unit has a node
    bool has_unseen_code; // see ItemFacts
    bool has_unsure_text; // see MARK_UNSURE
    bool differs_on_host; // see MARK_NOT_ON_HOST
    bool on_path, is_variant, incomplete, is_lowered, reads_y_or_z, waits; // see ItemFacts
    uint64_t meaning;
    bool is_pointer;         // no function, but the type of a template parameter that stands for one
    bool is_lost;            // libclang dropped it, so only its tokens are known
    const char *probe_name;  // how to call it from file scope; NULL if that is not possible
    const char *probe_types; // its required parameters' types, separated by newlines
    const char *probe_object;

    // Set by the parent.
    struct Module *module;
    struct Family *family;
    struct Routine *routine;
    GArray *parameters; // Parameter
    bool takes_references;
    unsigned variant;     // equal for definitions with the same tokens
    Declaration *lowered; // itself, or else one of the same meaning that has functions; may be NULL
    Function *functions;  // those lowered from it, through Function.sibling
};

// A body that can run: a plain function, an instance of a template, or the template as written.
struct Function {
    Function *next;
    Declaration *declaration;
    bool is_pattern;
    bool
        is_unsure; // an instance whose template arguments may differ in another build, and so yield no values
    unsigned instance;   // of a template with variants: a hash of its arguments
    Variable *variables; // 0 is `this`; then the parameters
    int variable_count, parameter_count;
    Type result;
    const char *result_spelling; // of a variable for the result, or for a reference its address; else NULL
    Node *initialisers, *body;

    // Set by the parent.
    Function *sibling;
    guint targeted_in; // Linker.turn, when a call last had it as a target
    bool used;         // it stands for its routine; a template's pattern does only if it must
    bool reaches_site;
    bool names_kernel; // other than to launch it
};

// The name of a function on a path, where it is neither declared nor called nor lowered as a value.
typedef struct Stray {
    struct Stray *next;
    uint32_t at;
    Declaration *declaration; // NULL if only the name is known
} Stray;

// A function that is the argument of a template, and the parameter that takes it.
typedef struct Binding {
    struct Binding *next;
    Declaration *pointer, *function; // the function is NULL if the argument is something else
} Binding;

typedef struct ParseError {
    struct ParseError *next;
    uint32_t at;
    const char *message;
} ParseError;

typedef struct Module {
    ParseError *errors; // what libclang could not accept
    const char *stubs;  // what it was given for unknown names
    Stray *strays;
    Binding *bindings;
    Stream *stream;
    const Index *index;
    Declaration *declarations;
    Function *functions;
    bool has_destructors; // device code may run one that does something, and no node stands for those calls
    bool complete;
    int instances; // that its calls ask for, whether or not they are lowered
    int parses;    // how often libclang read its text
} Module;

static inline const Stream *function_stream(const Function *function)
{
    return function->declaration->module->stream;
}

bool nodes_spelled_alike(const Stream *stream, const Node *a, const Node *b);

// Calls `visit` on a node and, while it returns true, on everything below.
void node_walk(Node *node, bool (*visit)(Node *node, void *context), void *context);
void function_walk(const Function *function, bool (*visit)(Node *node, void *context), void *context);

typedef struct {
    uint32_t first, last; // without the default
    uint32_t equals, end; // `equals` is `end` if it has no default
    uint32_t name;        // NOWHERE if it has none
} Parameter;

// Of a project's `__shfl(T, ...)`: whether its unit has `__shfl_sync(unsigned, T, ...)` in the same scope.
bool has_sync_twin(const Declaration *legacy);

// An array of Parameter.
GArray *parameters_of(const Stream *stream, uint32_t open, uint32_t close);

// How much of a name such as `fold_sync` or `FoldSync2` is the old function's; 0 for any other name.
size_t sync_form_stem(const char *name);

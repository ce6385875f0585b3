// Raises -std only in the build files of units that include Thrust or its like from the toolkit, and only for
// the host compiler if it compiles one of them.
#include "lib/files/paths.h"
#include "lib/port/names.h"
#include "lib/port/scripts.h"

enum { NEEDS_CXX17_SINCE = 13000 };

static const char demanding_headers[] =
    INCLUDE_OF("(?:thrust|cub|cuda|cooperative_groups)/[\\w/.]+|cooperative_groups\\.h");
static const char old_standard[] =
    "(?|(?:std |=\\s*)(?:c|gnu)\\+\\+(98|03|0x|11|1y|14)\\b|cuda_std_(03|11|14)\\b|"
    "\\b(?!(?:CMAKE_)?C_)\\w*(?:STD|STANDARD)(?:\\s*[:?]?=\\s*|\\s+)\"?(98|11|14)\\b)";

// SourceFile *. A header that includes one for nvcc is mostly kept from the host compiler by an #if.
static GPtrArray *find_demanding_units(Port *port)
{
    GPtrArray *units = g_ptr_array_new();
    g_autoptr(GArray) hits = names_search(port, demanding_headers);
    EACH_ITEM (Hit, hit, hits) {
        SourceFile *includer = hit->outline->file;
        g_autoptr(GPtrArray) above =
            names_missing_header(port, *hit) ? sources_above(port->sources, includer) : NULL;
        EACH (SourceFile, file, above) {
            const bool is_plain_host_code =
                is_host_unit(file) && !token_at(hit->outline, hit->token)->arm && file == includer;
            if ((file->cuda_name || is_plain_host_code) && !g_ptr_array_find(units, file, NULL))
                g_ptr_array_add(units, file);
        }
    }
    return units;
}

// A fragment may be included from anywhere.
static bool may_compile(const Script *script, const SourceFile *unit)
{
    g_autofree char *folder = g_path_get_dirname(script->file->real_path),
                    *name = g_path_get_basename(unit->real_path);
    return path_below(folder, unit->real_path) || strstr(script->code, name) || strstr(script->code, "../") ||
           script_is_fragment(script) || script->syntax == SYNTAX_SHELL;
}

// FindCUDA passes the host's flags on, and CMake's CUDA language falls back on the host's standard.
static bool reaches_nvcc(const Port *port, const Statement *statement, int depth)
{
    enum { MOST_VARIABLES = 4 };
    const Script *script = statement->script;
    if (statement_matches(statement, "(?i)nvcc|cuda|\\b(nv|cu)\\w*flags|\\.cu\\b") ||
        (statement_reads(statement, "CC") && matches("(?m)^CC\\b.*nvcc", script->code)))
        return true;
    if (statement_matches(statement, "(?i)\\G(set\\s*\\(\\s*CMAKE_CXX_|add_(definitions|compile_options))"))
        return !matches("CUDA_STANDARD|CUDA_PROPAGATE_HOST_FLAGS\\s+(?i:off|false|0)", script->code);
    if (script->syntax == SYNTAX_PYTHON)
        return strstr(script->code, "nvcc");
    if (!statement->variable || depth == MOST_VARIABLES)
        return false;
    EACH (Script, other, port->scripts) {
        if (!strstr(other->code, statement->variable) || !script_shares_variables(script, other))
            continue;
        EACH (Statement, reader, other->statements)
            if (reader->variable != statement->variable && statement_reads(reader, statement->variable) &&
                reaches_nvcc(port, reader, depth + 1))
                return true;
    }
    return false;
}

static void raise_dialect(Port *port, Statement *statement, const SourceFile *unit)
{
    const Script *script = statement->script;
    EACH_MATCH (match, old_standard, script->code, statement->bytes.start, statement->bytes.end) {
        const Bytes year = match_group(match, 1);
        Finding *finding = port_report(
            port, RULE_OLD_DIALECT, (Span){script->file, year.start, year.end - year.start},
            "Thrust, CUB and libcu++ need C++17 since CUDA 13, and %s includes one of them%s", unit->path,
            statement_version_variable(port, statement) ? "" : "; toolkits before 11.0 lack that dialect");
        statement_edit(statement, script->is_malformed ? NULL : finding, year, "17", NEEDS_CXX17_SINCE);
    }
}

static void find_obstacles(Port *port)
{
    g_autoptr(GPtrArray) units = NULL;
    EACH (Script, script, port_scripts(port)) {
        if (!matches(old_standard, script->code) || port_toolkit_version(port) < NEEDS_CXX17_SINCE)
            continue;
        units = units ? units : find_demanding_units(port);
        const SourceFile *for_nvcc = NULL, *for_host = NULL;
        EACH (SourceFile, unit, units)
            if (may_compile(script, unit))
                *(unit->cuda_name || text_holds_device_code(unit->text) ? &for_nvcc : &for_host) = unit;
        EACH (Statement, statement, script->statements) {
            const bool is_set = !statement->is_inert && statement_matches(statement, old_standard);
            if (is_set && (for_host || (for_nvcc && reaches_nvcc(port, statement, 0))))
                raise_dialect(port, statement, for_host ? for_host : for_nvcc);
        }
    }
}

// clang-format off
const Rule old_dialect_rule = {
    .name = "old-dialect",
    .severity = SEVERITY_ERROR,
    .find_obstacles = find_obstacles,
    .summary = "A build file asks for a C++ that Thrust and CUB refuse",
    .help = "Since CUDA 13, Thrust, CUB, libcu++ and cooperative groups stop with an error before C++17.\n\n"
            "`shflsync fix --port` raises the dialect where a unit includes one of them from the toolkit.",
    .example_file = "Makefile",
    .before = "sort: uses_thrust.cu\n"
              "\tnvcc -std=c++11 -o $@ $<\n",
    .after = "sort: uses_thrust.cu\n"
             "\tnvcc -std=c++17 -o $@ $<\n",
};
// clang-format on

#include "lib/rule.h"

#include <string.h>

#define DECLARE(ID, name) extern const Rule name##_rule;
RULES(DECLARE)

const Rule *rule_get(RuleId id)
{
#define ADDRESS(ID, name) &name##_rule,
    static const Rule *const rules[] = {RULES(ADDRESS)};
    return rules[id];
}

RuleId rule_find(const char *name)
{
    RuleId id = 0;
    while (id < RULE_COUNT && strcmp(rule_get(id)->name, name) != 0)
        id++;
    return id;
}

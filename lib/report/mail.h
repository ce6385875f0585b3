// Edits as a mail for `git am`, with a message that lets a maintainer judge them.
#pragma once

#include "lib/report/report.h"

typedef struct {
    const char *name, *email;
    GDateTime *date;
    bool signoff;
} Author;

// These are commits of their own, in this order, so that each builds with the toolkit that the tree had.
typedef enum { MAIL_MASKS, MAIL_BARRIERS, MAIL_PORT } MailTopic;

typedef struct {
    MailTopic topic; // the first also takes the barriers if they cannot be split off
    int number, total;
    bool barriers_follow;
} MailPart;

// Says why the change is needed, gives each mask that is not plainly full and each assumption, and what
// nvcc did and did not verify. Its first line is the subject. Spans must lie in the edited text.
GString *mail_message(const Report *report, const Settings *settings, MailPart part);

// `diffstat` and `diff` follow the message, below the line at which git stops reading it.
GString *mail_compose(const Author *author, MailPart part, const GString *message, const GString *diffstat,
                      const GString *diff);

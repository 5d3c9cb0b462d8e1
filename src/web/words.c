#include "web/words.h"

#include "schema/key_names.h"
#include "spec/formula.h"
#include "spec/settings.h"
#include "spec/span.h"
#include "spec/stages.h"
#include "spec/summary_stage.h"
#include "spec/vocabulary.h"
#include "web/json.h"

#include <ctype.h>

static void write_list(const char *key, const char *(*word)(size_t index), struct output *out)
{
    output_print(out, "\"%s\":[", key);
    for (size_t i = 0; word(i); i++)
        json_text(out, NULL, word(i));
    json_close(out, ']');
}

static const char *key_word(size_t index)
{
    return key_names[index].key;
}

void words_write(struct output *out)
{
    write_list("stages", spec_stage_word, out);
    write_list("figures", spec_figure_word, out);
    write_list("repeats", spec_repeat_word, out);
    write_list("fields", vocabulary_task_word, out);
    write_list("keys", key_word, out);
    output_print(out, "\"functions\":[");
    for (size_t i = 0; i < FORMULA_KINDS; i++)
        if (formula_operations[i].name && isalpha((unsigned char)*formula_operations[i].name))
            json_text(out, NULL, formula_operations[i].name);
    json_close(out, ']');
    output_print(out, "\"options\":[");
    for (enum spec_option option = 0; option < SPEC_OPTIONS; option++) {
        output_print(out, "[");
        json_text(out, NULL, spec_option_name(option));
        for (uint64_t i = 0; spec_option_word(option, i); i++)
            json_text(out, NULL, spec_option_word(option, i));
        json_close(out, ']');
    }
    json_close(out, ']');
}

void words_write_spans(const struct named_spans *spans, struct output *out)
{
    output_print(out, "[\"spans:%s\",[\"duration\"],", spans->name);
    json_text(out, NULL, spans->spec);
    json_close(out, ']');
}

/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "command/diagnose/report.h"

#include <string.h>

#define LINE_WIDTH 100

/* The chains that have one limit, of which the first speaks for all. */
typedef struct {
    const Chain *first;
    Verdict verdict;
    unsigned size;
} Group;

static void append_padded(GString *text, const char *name, glong width)
{
    g_string_append_printf(text, "%s%*s", name, (int)(width - g_utf8_strlen(name, -1)), "");
}

static void append_row(GString *text, const Stage *stage, glong width)
{
    append_padded(text, stage->name, width);
    /* A plugin with a window may have changed the locale. */
    char fps[G_ASCII_DTOSTR_BUF_SIZE];
    g_string_append_printf(text, "%11s", g_ascii_formatd(fps, sizeof fps, "%.1f", stage->fps));
    const double shares[] = {stage->input_wait, stage->downstream_wait, stage->kernels,
                             stage->staging, stage->transfers};
    for (gsize i = 0; i < G_N_ELEMENTS(shares); i++)
        g_string_append_printf(text, "%10.0f%%", 100 * shares[i]);
    g_string_append_c(text, '\n');
}

static void append_table(GString *text, const GPtrArray *chains)
{
    g_autoptr(GPtrArray) stages = g_ptr_array_new();
    g_autoptr(GHashTable) names = g_hash_table_new(g_str_hash, g_str_equal);
    glong width = (glong)strlen("element");
    for (guint i = 0; i < chains->len; i++) {
        const Chain *chain = chains->pdata[i];
        for (unsigned j = 0; j < chain->n_stages; j++) {
            Stage *stage = &chain->stages[j];
            if (g_hash_table_add(names, stage->name))
                g_ptr_array_add(stages, stage);
            width = MAX(width, g_utf8_strlen(stage->name, -1));
        }
    }
    if (stages->len == 0)
        return;
    append_padded(text, "element", width);
    g_string_append_printf(text, "%11s%11s%11s%11s%11s%11s\n", "fps", "no input", "blocked",
                           "kernels", "staging", "transfers");
    for (guint i = 0; i < stages->len; i++)
        append_row(text, stages->pdata[i], width);
    g_string_append_c(text, '\n');
}

static void append_loads(GString *text, const GPtrArray *chains, gboolean have_nvml)
{
    g_autoptr(GHashTable) shown = g_hash_table_new(NULL, NULL);
    gboolean unknown = !have_nvml;
    for (guint i = 0; i < chains->len; i++) {
        const Chain *chain = chains->pdata[i];
        const GpuLoad *load = chain->load;
        unknown |= chain->uses_gpu && !load;
        if (load && g_hash_table_add(shown, GINT_TO_POINTER(load->cuda_device)))
            g_string_append_printf(text,
                                   "CUDA device %d is GPU %u in nvidia-smi.\n"
                                   "Whole GPU: decoder engines %.0f%%, SMs %.0f%%.\n",
                                   load->cuda_device, load->nvml_index, 100 * load->decoder,
                                   100 * load->sm);
    }
    if (g_hash_table_size(shown) == 0)
        g_string_append(
            text, unknown ? "NVML gave no figures, so the load of decoders and SMs is unknown.\n"
                          : "The pipeline uses no CUDA device, so no GPU's load is shown.\n");
}

/* Breaks lines at spaces, and ends the last. */
static void append_paragraph(GString *text, const char *paragraph)
{
    g_auto(GStrv) words = g_strsplit(paragraph, " ", 0);
    glong column = 0;
    for (char **word = words; *word; word++) {
        const glong length = g_utf8_strlen(*word, -1);
        if (column > 0) {
            const gboolean fits = column + 1 + length <= LINE_WIDTH;
            g_string_append_c(text, fits ? ' ' : '\n');
            column = fits ? column + 1 : 0;
        }
        g_string_append(text, *word);
        column += length;
    }
    g_string_append_c(text, '\n');
}

static void add_to_its_group(GArray *groups, const Chain *chain)
{
    Group alone = {chain, judge(chain), 1};
    for (guint i = 0; i < groups->len; i++) {
        Group *group = &g_array_index(groups, Group, i);
        if (g_str_equal(group->verdict.limit, alone.verdict.limit)) {
            group->size++;
            verdict_clear(&alone.verdict);
            return;
        }
    }
    g_array_append_val(groups, alone);
}

static int compare_sizes(gconstpointer a, gconstpointer b)
{
    return (int)((const Group *)a)->size - (int)((const Group *)b)->size;
}

/* The commonest limit comes last, where the eye lands. */
static void append_verdicts(GString *text, const GPtrArray *chains)
{
    g_autoptr(GArray) groups = g_array_new(FALSE, FALSE, sizeof(Group));
    for (guint i = 0; i < chains->len; i++)
        add_to_its_group(groups, chains->pdata[i]);
    g_array_sort(groups, compare_sizes);

    for (guint i = 0; i < groups->len; i++) {
        const Group *group = &g_array_index(groups, Group, i);
        g_auto(Verdict) verdict = group->verdict;
        g_string_append_c(text, '\n');
        if (chains->len > 1)
            g_string_append_printf(text, "In %u of %u chains, as in that from %s:\n", group->size,
                                   chains->len, group->first->source);
        g_autofree char *limit = g_strdup_printf("Limit: %s. %s", verdict.limit, verdict.reason);
        g_autofree char *advice = g_strdup_printf("What to change: %s", verdict.advice);
        append_paragraph(text, limit);
        append_paragraph(text, advice);
    }
}

char *describe_chains(const Chain *chains, unsigned count, gboolean have_nvml)
{
    gboolean any_stage = FALSE;
    for (unsigned i = 0; i < count; i++)
        any_stage |= chains[i].n_stages > 0;
    g_autoptr(GPtrArray) shown = g_ptr_array_new();
    for (unsigned i = 0; i < count; i++)
        if (chains[i].n_stages > 0 || !any_stage)
            g_ptr_array_add(shown, (gpointer)&chains[i]);

    GString *text = g_string_new(NULL);
    append_table(text, shown);
    append_loads(text, shown, have_nvml);
    append_verdicts(text, shown);
    return g_string_free(text, FALSE);
}

/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "command/diagnose/survey.h"

#include "app/app.h"
#include "command/diagnose/description.h"
#include "command/diagnose/elements.h"
#include "command/diagnose/history.h"

struct Survey {
    GstBin *pipeline;
    GPtrArray *elements;   /* in the order in which they were found */
    GHashTable *histories; /* for each of them its History, or NULL */
};

Survey *survey_new(GstElement *pipeline)
{
    Survey *survey = g_new(Survey, 1);
    *survey = (Survey){
        .pipeline = GST_BIN(pipeline),
        .elements = g_ptr_array_new_with_free_func(gst_object_unref),
        .histories = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)history_free),
    };
    survey_sample(survey);
    return survey;
}

void survey_free(Survey *survey)
{
    g_hash_table_unref(survey->histories);
    g_ptr_array_unref(survey->elements);
    g_free(survey);
}

void survey_sample(Survey *survey)
{
    g_autoptr(GPtrArray) present = descendants_of(survey->pipeline);
    for (guint i = 0; i < present->len; i++) {
        GstElement *element = present->pdata[i];
        if (!acts_by_itself(element))
            continue;
        if (!g_hash_table_contains(survey->histories, element)) {
            g_ptr_array_add(survey->elements, gst_object_ref(element));
            g_hash_table_insert(survey->histories, element, history_new(element));
            drop_tensors_of(element);
        }
        History *history = g_hash_table_lookup(survey->histories, element);
        if (history)
            history_sample(history);
    }
}

static char *name_of(GstElement *element)
{
    g_autofree char *name = gst_element_get_name(element);
    return readable_text(name);
}

static void add_follower(Stage *stage, GstElement *element)
{
    g_autofree char *name = name_of(element), *earlier = stage->followed_by;
    stage->followed_by = earlier ? g_strjoin(" ! ", earlier, name, NULL) : g_strdup(name);
}

/* A chain's GPU is the first on its way, which is its decoder's if that has one. */
static void find_gpu(Chain *chain, const GPtrArray *way, Gpus *gpus)
{
    int device = -1;
    for (guint i = 0; i < way->len && device < 0; i++)
        device = cuda_device_of(way->pdata[i]);
    chain->uses_gpu = device >= 0;
    chain->load = chain->uses_gpu ? gpus_load_of(gpus, device) : NULL;
}

static Chain make_chain(const Survey *survey, const GPtrArray *way, Gpus *gpus)
{
    Chain chain = {
        .source = name_of(way->pdata[0]),
        .stages = g_new(Stage, way->len),
        .live = is_live_source(way->pdata[0]),
        .synchronized = is_synchronized_sink(way->pdata[way->len - 1]),
    };
    GstElement *decoder = NULL;
    for (guint i = 0; i < way->len; i++) {
        GstElement *element = way->pdata[i];
        const History *history = g_hash_table_lookup(survey->histories, element);
        if (history && history_sum_up(history, &chain.stages[chain.n_stages])) {
            if (chain.n_stages == 0)
                chain.promised_fps = input_frame_rate(element);
            chain.stages[chain.n_stages++].name = name_of(element);
        } else if (chain.n_stages > 0 && !is_caps_filter(element)) {
            add_follower(&chain.stages[chain.n_stages - 1], element);
        } else if (chain.n_stages == 0 && is_of_class(element, "Decoder")) {
            decoder = element;
        }
    }
    chain.decoder = decoder ? name_of(decoder) : NULL;
    chain.hardware_decoder = decoder && is_of_class(decoder, "Hardware");
    find_gpu(&chain, way, gpus);
    return chain;
}

static void clear_chain(gpointer data)
{
    Chain *chain = data;
    for (unsigned i = 0; i < chain->n_stages; i++) {
        g_free(chain->stages[i].name);
        g_free(chain->stages[i].followed_by);
    }
    g_free(chain->stages);
    g_free(chain->source);
    g_free(chain->decoder);
}

/* Adds a chain for each way that goes on from `way` through `element`. */
// NOLINTNEXTLINE(misc-no-recursion): ways branch, and none has an element twice
static void follow(const Survey *survey, GPtrArray *way, GstElement *element, Gpus *gpus,
                   GArray *chains)
{
    const guint before = chains->len;
    g_ptr_array_add(way, element);
    g_autoptr(GPtrArray) consumers = consumers_of(element);
    for (guint i = 0; i < consumers->len; i++)
        if (g_hash_table_contains(survey->histories, consumers->pdata[i]) &&
            !g_ptr_array_find(way, consumers->pdata[i], NULL))
            follow(survey, way, consumers->pdata[i], gpus, chains);
    if (chains->len == before) {
        const Chain chain = make_chain(survey, way, gpus);
        g_array_append_vals(chains, &chain, 1);
    }
    g_ptr_array_remove_index(way, way->len - 1);
}

GArray *survey_chains(const Survey *survey, Gpus *gpus)
{
    g_autoptr(GHashTable) fed = g_hash_table_new(NULL, NULL);
    for (guint i = 0; i < survey->elements->len; i++) {
        g_autoptr(GPtrArray) consumers = consumers_of(survey->elements->pdata[i]);
        for (guint j = 0; j < consumers->len; j++)
            g_hash_table_add(fed, consumers->pdata[j]);
    }

    GArray *chains = g_array_new(FALSE, FALSE, sizeof(Chain));
    g_array_set_clear_func(chains, clear_chain);
    g_autoptr(GPtrArray) way = g_ptr_array_new();
    /* Backwards is the order of the description. */
    for (guint i = survey->elements->len; i-- > 0;)
        if (!g_hash_table_contains(fed, survey->elements->pdata[i]))
            follow(survey, way, survey->elements->pdata[i], gpus, chains);
    return chains;
}

/* Making the trainer's objects by name, and building the model that a spec describes. */
#include "spec/document.h"
#include "trainer/model/model.h"

static int create(feed_kind kind, const char *name, const char *options, feed_handle *out)
{
    const feed_entry *entry;
    int status = feed_catalog_find(kind, name, &entry);
    return status ? status : feed_object_create(entry, NULL, options, out);
}

int feed_layer_create(const char *name, const char *options, feed_handle *layer)
{
    return create(FEED_KIND_LAYER, name, options, layer);
}

int feed_optimizer_create(const char *name, const char *options, feed_handle *optimizer)
{
    return create(FEED_KIND_OPTIMIZER, name, options, optimizer);
}

int feed_schedule_create(const char *name, const char *options, feed_handle *schedule)
{
    return create(FEED_KIND_SCHEDULE, name, options, schedule);
}

static const feed_node *top(const feed_spec *spec, const char *key)
{
    const feed_node *node = feed_node_find(spec, feed_node_root(spec), key);
    return node && !feed_node_is_null(node) ? node : NULL;
}

/* Makes what a node names and attaches it to `owner`. An optimizer may hold its schedule. */
static int add_part(const feed_spec *spec, const feed_node *node, feed_kind kind,
                    int (*attach)(feed_handle, feed_handle), feed_handle owner)
{
    feed_call call;
    bool optimizer = kind == FEED_KIND_OPTIMIZER;
    int status = feed_node_call(spec, node, 1U << kind, optimizer ? "schedule" : NULL, &call);
    if (status)
        return status;
    feed_handle part = 0;
    feed_text place = {0};
    feed_text_add(&place, "%s, line %zu", spec->name, node->start_mark.line + 1);
    status = place.failed ? feed_fail_nomem()
                          : feed_object_create(call.entry, &call.config, NULL, &part);
    if (!status && !(status = feed_object_set_place(part, place.data)))
        status = attach(owner, part);
    feed_text_free(&place);
    feed_config_free(&call.config);
    if (status) {
        feed_handle_discard(part, status);
        return feed_node_blame(spec, node, status);
    }
    const feed_node *schedule = optimizer ? top(spec, "schedule") : NULL;
    if (schedule && call.extra)
        return feed_node_fail(spec, schedule, "the optimizer has a schedule already");
    schedule = schedule ? schedule : call.extra;
    return schedule
               ? add_part(spec, schedule, FEED_KIND_SCHEDULE, feed_optimizer_set_schedule, part)
               : FEED_OK;
}

static int create_model(const feed_spec *spec, feed_handle *model)
{
    feed_config config;
    int status = feed_spec_top_options(spec, &feed_model_entry, &config);
    if (!status && (status = feed_object_create(&feed_model_entry, &config, NULL, model)))
        feed_node_place(spec, top(spec, "loss") ? top(spec, "loss") : feed_node_root(spec));
    feed_config_free(&config);
    return status;
}

static int add_layers(const feed_spec *spec, feed_handle model)
{
    const feed_node *layers = top(spec, "model");
    if (!layers || layers->type != YAML_SEQUENCE_NODE || !feed_node_count(layers))
        return feed_node_fail(spec, layers ? layers : feed_node_root(spec),
                              "a training spec needs a list of layers under 'model'");
    int status = FEED_OK;
    for (size_t i = 0; !status && i < feed_node_count(layers); i++)
        status = add_part(spec, feed_node_item(spec, layers, i), FEED_KIND_LAYER, feed_model_append,
                          model);
    return status;
}

/* The seed comes from the model, whose options may override the spec's. */
static int set_dataset(const feed_spec *spec, feed_role role, const char *key, feed_handle model)
{
    feed_supply supply = {0};
    int status = feed_spec_dataset(spec, key, &supply.dataset);
    if (!status && !(status = feed_spec_loader_config(spec, key, &supply.config))) {
        feed_config_forget(&supply.config, "seed");
        status = feed_model_supply(model, role, &supply);
    }
    feed_dataset_unref(supply.dataset);
    feed_config_free(&supply.config);
    return status;
}

int feed_spec_model(const feed_spec *spec, const char *options, unsigned roles, feed_handle *model)
{
    static const char *const keys[FEED_ROLES] = {"train", "valid", "test"};
    if (!spec || !model)
        return feed_fail_null();
    feed_handle made = 0;
    int status = create_model(spec, &made);
    if (!status && !(status = feed_handle_set(made, options)))
        status = add_layers(spec, made);
    if (!status && top(spec, "optimizer"))
        status = add_part(spec, top(spec, "optimizer"), FEED_KIND_OPTIMIZER,
                          feed_model_set_optimizer, made);
    else if (!status && top(spec, "schedule"))
        status = feed_node_fail(spec, top(spec, "schedule"), "a schedule needs an optimizer");
    for (int role = 0; !status && role < FEED_ROLES; role++)
        if (roles >> role & 1 && feed_spec_has(spec, keys[role]))
            status = set_dataset(spec, (feed_role)role, keys[role], made);
    if (status)
        feed_handle_discard(made, status);
    else
        *model = made;
    return status;
}

/* A training step has its frozen weights compiled in, and the mean may change those too, so each
 * round compiles its own. Only the optimiser's memory lasts. */
#include "federate/member.h"

#include "base/text.h"
#include "formats/keras/save.h"
#include "os/file.h"

bool member_prepare(Region *region, Server *server, const MemberOptions *options, Member *m) {
    Error *error = server->error;
    *m = (Member){.options = *options};
    const Task *task = task_fetch(region, server, options->task);
    LearnerOptions wanted = {
        {.rate = -1, .decay_rate = -1, .decay_steps = -1, .momentum = -1, .weight_decay = -1},
        options->seed,
        .dropout = -1,
        .as_tfjs = true};
    server_allow_time(server);
    if (task && common_model_fetch(region, server, options->task, &m->common) &&
        !learner_open(region, m->common.model, &wanted, &m->learner, error)) {
        /* Its advice is of flags that only `train` has. */
        char *advice = strrchr(error->message, '\n');
        if (advice && strstr(advice, " --")) *advice = '\0';
        error_prefix(error, "%s", m->common.model->path);
        error_classify(error, ERROR_MODEL);
    }
    error_prefix(error, "%s", server->url);
    if (!task || error->failed ||
        !local_data_open(region, task, options->data, options->scaling, m->learner.graph, &m->data,
                         error))
        return false;
    m->data.dataset.columns.items[1].is_binary =
        m->learner.recipe.losses.items->kind == LOSS_BINARY;
    if (!options->rounds) m->options.rounds = task->rounds;
    m->link = (Link){region, server, task, &m->common.inventory, .common = m->common.weights};
    return true;
}

static void announce(const Member *m) {
    const Link *link = &m->link;
    const Server *server = link->server;
    Region *region = link->region;
    link_tell(link, "Learning %s", m->data.summary);
    link_tell(link,
              "The model's %s weights will be sent to %s, %s, in each of %d rounds. The data stays "
              "here, but weights can betray what they were trained on",
              with_commas(region, m->common.inventory.values), server->url,
              server->is_encrypted ? "over TLS"
              : server->is_local   ? "on this machine"
                                   : "unencrypted",
              m->options.rounds);
    link_tell(link, "The task's privacy: %s",
              privacy_text(region, &link->task->privacy, m->options.rounds));
    if (!m->options.folder) link_tell(link, "Nothing is saved without -o");
}

static bool save(const Member *m, const char *folder) {
    Error *error = m->link.server->error;
    Region *scope = region_child(m->link.region);
    Saved saved;
    if (keras_save(scope, m->learner.source, m->learner.graph, &saved, error) &&
        !files_write(scope, folder, saved.files.items, saved.files.count, error))
        error_classify(error, ERROR_FILE);
    region_free(scope);
    return !error->failed;
}

/* The server has forgotten the common model, so this may be the only copy of it. */
static bool save_aside(Member *m) {
    Region *region = m->link.region;
    const char *folder;
    int number = 0;
    do {
        folder = path_join(region, m->options.folder,
                           region_format(region, "before-restart-%d", ++number));
    } while (path_exists(folder));
    if (!save(m, folder)) return false;
    LIST_PUSH(region, m->earlier, folder);
    link_tell(&m->link, "The common model so far is kept in %s", printable(region, folder));
    return true;
}

static bool train(Member *m, Moments *moments, Round *round) {
    const Link *link = &m->link;
    const Dataset *dataset = &m->data.dataset;
    /* DISCO's clients keep the data's order, but a folder's is class by class. */
    TrainerOptions options = {m->options.plan,
                              link->task->batch,
                              link->task->epochs_in_round,
                              .validation_share = link->task->validation_share,
                              .holds_out_in_turn = true,
                              .shuffles = dataset->is_sorted,
                              .moments = moments,
                              .progress = link->server->options.progress};
    Region *scope = region_child(link->region);
    Training training;
    bool ok = trainer_run(scope, &m->learner, dataset, &options, &training, link->server->error);
    if (ok) {
        const Epoch *last = &training.epochs.items[training.epochs.count - 1];
        round->training = last->training;
        round->validation = last->validation;
        round->seconds = training.seconds;
        m->training_samples = training.training_samples;
        m->validation_samples = training.validation_samples;
    }
    region_free(scope);
    return ok;
}

/* Leaves the learner with the common weights that the round began with. */
static bool exchange(Member *m, Veil *veil, Round *round) {
    Link *link = &m->link;
    Error *error = link->server->error;
    Region *scope = region_child(link->region), *inner = region_child(scope);
    float *values = NEW_ARRAY(inner, float, m->common.inventory.values);
    inventory_gather(&m->common.inventory, m->learner.source, values);
    inventory_scatter(&m->common.inventory, link->common, m->learner.source);
    Bytes payload;
    bool ok = veil_apply(inner, veil, link->common, values, error) &&
              payload_write(scope, &m->common.inventory, values, &payload, error);
    region_free(inner);
    ok = ok && link_exchange(link, payload, &round->outcome, &round->was_sent);
    region_free(scope);
    round->participants = link->participants;
    error_prefix(error, "%s", link->server->url);
    return ok;
}

static void tell_round(const Member *m, const Round *round) {
    static const char *const endings[] = {"", "; the others went on meanwhile",
                                          "; the server has started afresh"};
    Region *scope = region_child(m->link.region);
    Text text = text_new(scope);
    if (round->participants >= 0) text_format(&text, "%d taking part, ", round->participants);
    text_format(&text, "loss %.4f", round->training.loss);
    if (round->validation.samples && loss_has_classes(m->learner.recipe.losses.items))
        text_format(&text, ", held-out accuracy %.1f%%", 100 * round->validation.accuracy);
    else if (round->validation.samples)
        text_format(&text, ", held-out loss %.4f", round->validation.loss);
    link_tell(&m->link, "Round %d (%d of %d): %s%s", round->number, m->rounds.count,
              m->options.rounds, text.data, endings[round->outcome]);
    region_free(scope);
}

/* A round counts however it ends, so no server can draw more uploads than were announced. */
static bool play_rounds(Member *m) {
    Link *link = &m->link;
    Moments moments = {.region = link->region};
    Veil veil =
        veil_new(link->region, &link->task->privacy, &m->common.inventory, m->options.rounds);
    inventory_scatter(&m->common.inventory, link->common, m->learner.source);
    while (m->rounds.count < m->options.rounds) {
        Round round = {.number = link->round};
        if (!train(m, &moments, &round) || !exchange(m, &veil, &round)) return false;
        LIST_PUSH(link->region, m->rounds, round);
        bool restarted = round.outcome == OUTCOME_RESTARTED,
             is_last = m->rounds.count == m->options.rounds;
        if (restarted && !is_last && round.number && m->options.folder && !save_aside(m))
            return false;
        if (!restarted || !is_last)
            inventory_scatter(&m->common.inventory, link->common, m->learner.source);
        if (!restarted && m->options.folder && !save(m, m->options.folder)) return false;
        tell_round(m, &round);
    }
    return true;
}

bool member_take_part(Member *m) {
    announce(m);
    bool ok = link_open(&m->link);
    error_prefix(m->link.server->error, "%s", m->link.server->url);
    ok = ok && play_rounds(m);
    link_close(&m->link);
    return ok;
}

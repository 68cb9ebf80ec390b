/* A compiled model: its layers in an order in which they can run, their weights, and one arena for
 * all that a batch needs. The arena is sized when the model is compiled, and grows only for a
 * larger batch than any before. Only the thread that has access to the model uses its graph.
 */
#ifndef FEED_TRAINER_GRAPH_GRAPH_H
#define FEED_TRAINER_GRAPH_GRAPH_H

#include "trainer/graph/loss.h"

enum { FEED_MAX_OUTPUTS = 16 };

/* One thing that every slice does; or, with `join`, that one thread does once they all got here. */
typedef struct {
    const feed_vertex *node;
    feed_rows_fn rows;
    void (*join)(const feed_vertex *node, const feed_batch_pass *pass);
    bool whole_slices;
} feed_instruction;

enum { FEED_INSTRUCTIONS_PER_NODE = 10 };

typedef struct {
    feed_vertex *nodes;
    size_t count;
    feed_config implicit_input; /* the options of the input layer that the model did not name */
    feed_output outputs[FEED_MAX_OUTPUTS];
    size_t output_count;
    feed_tensor **tensors; /* of all nodes */
    size_t tensor_count;
    size_t trained_numbers;
    bool compiled;
    bool has_gradients; /* which no optimizer has taken and zeroed */

    feed_thread_pool *pool;
    int threads;
    feed_batch_pass pass;
    char *arena;
    size_t arena_size;
    feed_instruction *program;
    size_t program_size;
} feed_graph;

typedef enum { FEED_PREDICTING, FEED_SCORING, FEED_TRAINING } feed_purpose;

/* Points the inputs at a batch, or at nothing for NULL, and works out all shapes. What does not fit
 * is FEED_ERR_INVALID, with the layer's name. */
int feed_graph_plan(feed_graph *graph, const feed_row *batch);

/* Once, after the first plan: makes the weights and the thread pool. */
int feed_graph_equip(feed_graph *graph, uint64_t seed, int threads);

/* Gets everything ready for one batch, which must last until the pass is over. A wrong value is
 * FEED_ERR_DATA. So is a wrong column or shape once the graph is compiled; until then that is the
 * model's fault, and FEED_ERR_INVALID. */
int feed_graph_bind(feed_graph *graph, const feed_row *batch, feed_purpose purpose, uint64_t key);

/* Runs the batch forward and, in training, back to the tensors' gradients. */
feed_score_sums feed_graph_pass(feed_graph *graph, feed_purpose purpose);

/* For a batch whose results are not finite: FEED_ERR_DATA, with the column and the row, if one of
 * its inputs is not. */
int feed_graph_check_inputs(const feed_graph *graph, const feed_row *batch);

/* Lets the layers keep what they learned about the batch. */
void feed_graph_commit(feed_graph *graph);

/* The output whose accuracy is reported, or NULL. */
const feed_output *feed_graph_classifier(const feed_graph *graph);

/* Puts the layer's line in a spec and its name in front of the current error message. */
int feed_vertex_blame(const feed_vertex *node, int status);

void feed_graph_free(feed_graph *graph);

#endif

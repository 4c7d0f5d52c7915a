#' Simulate a random walk
#'
#' Each step follows an edge with probability proportional to its weight. A new episode begins at a
#' terminal state or a state with no outgoing edge.
#'
#' @inheritParams sr_solve
#' @param steps The number of transitions. Default: 1000.
#' @param start Where each episode begins. If not given, a maze's `S`, or a state at random.
#' @param shuffle_edges Instead of walking, give every edge once in random order, this many times.
#' @param seed The seed. If not given, one is drawn from R's generator.
#' @returns A tibble with `from` and `to`, then `episode` if the walk can end, or `pass` for
#'   shuffled edges.
#' @examples
#' sr_walk("ring:3", directed = TRUE, start = 1, steps = 4)
#' @export
sr_walk <- function(graph, steps = NULL, start = NULL, shuffle_edges = NULL, seed = NULL,
                    directed = NULL, from = NULL, to = NULL, weight = NULL, terminal = NULL,
                    states = NULL, threads = NULL, repeats = NULL, encoding = NULL,
                    na_values = NULL, sheet = NULL) {
  options <- add_graph_source(collect_options(), graph)
  options$seed <- resolve_seed(seed)
  as_table(run_command("walk", options$source, options))
}

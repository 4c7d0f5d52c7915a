#' Simulated observations, as in the package successr
#'
#' Nodes are identified by their index, even if they have names, and weights are ignored. New
#' scripts can use [sr_walk()].
#'
#' @inheritParams successr_learning
#' @param n_obs The number of transitions. A walk stops early at a node with no outgoing edge.
#' @param start_here The index of the first node. If not given, one is drawn.
#' @param n_reps The number of times that each edge is observed.
#' @returns A tibble with `from` and `to`. An experiment also has `rep`, and holds each edge once
#'   per repetition, in random order.
#' @examplesIf rlang::is_installed("tidygraph")
#' club <- tidygraph::tbl_graph(edges = karate, directed = FALSE)
#' generate_random_walk(club, 5, start_here = 1)
#' generate_experiment(club, 2)
#' @name successr_simulation
NULL

#' @rdname successr_simulation
#' @export
generate_random_walk <- function(input_tidygraph, n_obs, start_here = NULL) {
  states <- seq_len(count_nodes(input_tidygraph))
  check_count(n_obs, "n_obs")
  edges <- get_directed_edges(input_tidygraph)
  if (nrow(edges) == 0 || isTRUE(start_here %in% setdiff(states, edges$from))) {
    return(edges[0, ])
  }
  walk <- sr_walk(edges, steps = n_obs, start = start_here, directed = TRUE, states = states)
  walk[(walk[["episode"]] %||% 1) == 1, c("from", "to")]
}

#' @rdname successr_simulation
#' @export
generate_experiment <- function(input_tidygraph, n_reps) {
  edges <- get_edge_table(input_tidygraph)
  check_count(n_reps, "n_reps")
  rep <- rep(seq_len(n_reps), each = nrow(edges))
  order <- unlist(replicate(n_reps, sample.int(nrow(edges)), simplify = FALSE))
  tibble::add_column(edges[order, ], rep = rep, .before = 1)
}

count_nodes <- function(graph) {
  if (!inherits(graph, "igraph")) {
    abort_invalid_type("`input_tidygraph`", "a tidygraph or igraph graph", graph)
  }
  igraph::vcount(graph)
}

get_edge_table <- function(graph) {
  count_nodes(graph)
  endpoints <- igraph::as_edgelist(graph, names = FALSE)
  tibble::tibble(from = as.integer(endpoints[, 1]), to = as.integer(endpoints[, 2]))
}

# Returns the directed edges of `graph`. An undirected edge becomes one in each direction.
get_directed_edges <- function(graph) {
  edges <- get_edge_table(graph)
  if (igraph::is_directed(graph)) edges else rbind(edges, stats::setNames(edges, c("to", "from")))
}

#' Tables, matrices and probabilities, as in the package successr
#'
#' An adjacency list has one row for each pair of node indices. Probabilities are counts multiplied
#' by 1 - gamma.
#'
#' @inheritParams successr_learning
#' @param input_df A data frame with `from`, `to` and `edge`, and each pair once, in any order.
#' @param input_matrix A square matrix.
#' @param successor_values A matrix, or a data frame with a column `gamma`.
#' @param value_col_name For a data frame, the column to convert, bare or as a string. If not
#'   given, `successor_value`.
#' @param gamma_value For a matrix, its discount factor.
#' @returns `adjlist_to_matrix()` returns a matrix. `graph_to_adjlist()` and `matrix_to_adjlist()`
#'   return a tibble. The two conversions return the type of their input.
#' @examples
#' pairs <- matrix_to_adjlist(diag(2))
#' adjlist_to_matrix(pairs)
#'
#' sr_solve("ring:3", gamma = 0.5) |> counts_to_probability(successor_value)
#' @name successr_conversion
NULL

#' @rdname successr_conversion
#' @export
graph_to_adjlist <- function(input_tidygraph) {
  adjacency <- initialize_successor(input_tidygraph)
  adjacency[as.matrix(get_directed_edges(input_tidygraph))] <- 1
  matrix_to_adjlist(adjacency)
}

#' @rdname successr_conversion
#' @export
adjlist_to_matrix <- function(input_df) {
  check_columns(input_df, c("from", "to", "edge"), "input_df")
  nodes <- vctrs::vec_sort(unique(c(input_df$from, input_df$to)))
  indices <- cbind(match(input_df$from, nodes), match(input_df$to, nodes))
  if (anyNA(nodes) || nrow(indices) != length(nodes)^2 || vctrs::vec_duplicate_any(indices)) {
    abort_srkit(
      "`input_df` must hold each pair of its ", length(nodes), " nodes once",
      kind = "data"
    )
  }
  matrix(input_df$edge[order(indices[, 2], indices[, 1])], length(nodes))
}

#' @rdname successr_conversion
#' @export
matrix_to_adjlist <- function(input_matrix, edge_col_name = "edge") {
  aligned_matrix <- align_square_matrix(input_matrix, "`input_matrix`")
  create_pair_table(nrow(aligned_matrix), as.vector(t(aligned_matrix)), edge_col_name)
}

# Returns a table of every pair of states. `values` holds one or more row-major matrices.
create_pair_table <- function(state_count, values, name) {
  if (!is_string(name) || name %in% c("from", "to", "alpha", "gamma")) {
    abort_srkit("`edge_col_name` must be one name, and not that of another column")
  }
  columns <- list(
    rep(seq_len(state_count), each = state_count, length.out = length(values)),
    rep_len(seq_len(state_count), length(values)),
    values
  )
  tibble::new_tibble(stats::setNames(columns, c("from", "to", name)))
}

#' @rdname successr_conversion
#' @export
counts_to_probability <- function(successor_values, value_col_name = NULL, gamma_value = NULL) {
  rescale_by_gamma(successor_values, rlang::enquo(value_col_name), gamma_value, `*`)
}

#' @rdname successr_conversion
#' @export
probability_to_counts <- function(successor_values, value_col_name = NULL, gamma_value = NULL) {
  divide_values <- function(values, normalizer) {
    if (any(normalizer == 0)) {
      abort_srkit("with a gamma of 1, probabilities cannot be converted to counts")
    }
    values / normalizer
  }
  rescale_by_gamma(successor_values, rlang::enquo(value_col_name), gamma_value, divide_values)
}

rescale_by_gamma <- function(values, column, gamma, rescale) {
  if (is.matrix(values)) {
    check_number(gamma, "gamma_value")
    check_rates(gamma, "gamma_value")
    return(rescale(values, 1 - gamma))
  }
  name <- if (rlang::quo_is_null(column)) "successor_value" else rlang::as_name(column)
  check_columns(values, c(name, "gamma"), "successor_values")
  check_rates(values$gamma, "gamma")
  values[[name]] <- rescale(values[[name]], 1 - values$gamma)
  values
}

#' Learn successor features
#'
#' Learns the matrix M that maps the current features to the expected discounted sum of future
#' features.
#'
#' @inheritParams sr_learn
#' @param data A data frame, one or more paths, a matrix with a row a moment, or a list of
#'   matrices that are episodes. With `features`, any states that [sr_learn()] takes.
#' @param position The one to three columns of a position. Given a `basis`, a matrix holds
#'   positions.
#' @param inputs The columns of the features themselves. If not given, all that have no other use.
#' @param time The column that says when each row was sampled. Dates and times count in seconds.
#' @param episode No step or trace crosses a change in these columns, or in a data frame's groups.
#' @param features Each state's features: a data frame, a path, or a matrix with a row a state.
#' @param basis `"place:N"`, `"tiles:N"` or `"fourier:ORDER"`. Default: place:100.
#' @param arena A maze, whose walls the place cells respect.
#' @param extent The ends of the floor along each axis, like `list(c(0, 1), c(0, 1))`.
#' @param method `"ridge"` for cross-validated least squares, `"td"` for temporal-difference
#'   learning, or `"lstd"` for its fixed point. `alpha`, `reward_alpha` and `trace` imply td.
#'   Default: ridge.
#' @param alpha TD's step. If not given, 0.1 over the features' largest squared length.
#' @param gamma The discount over a step, or with times over a typical one. Default: 0.9.
#' @param tau Instead of `gamma`: a step's discount is exp(-its duration / tau).
#' @param gap A longer time between samples ends the episode. Default: ten typical steps.
#' @param lambda The decay of eligibility traces.
#'   Default: cross-validated under ridge, and otherwise 0.
#' @param init `"identity"` or `"zero"`.
#' @param reward Learn what each feature pays from this column.
#' @param context Learn that separately for each value of this column.
#' @param reward_alpha The step of those weights. If not given, as for `alpha`.
#' @param weights In place of learned ones: one number a feature, numbers named by their features,
#'   or a table of `feature`, `weight` and perhaps `context`.
#' @param at The positions, or the features, at which tables give fields and values.
#' @param columns The only features whose fields are given.
#' @returns A [result][sr_result]. Its kinds are `"fields"`, `"matrix"`, `"values"`, `"weights"` and
#'   `"centres"`, where they apply. `as.matrix()` returns the transpose of M, so that, as in the SR,
#'   each row holds the successors of one feature.
#' @examples
#' colours <- rbind(a = c(red = 1, blue = 0), b = c(red = 0, blue = 1))
#' learned <- sr_features(
#'   rep(c("a", "b"), 5),
#'   features = colours, gamma = 0.5, weights = c(red = 3)
#' )
#' as.matrix(learned)
#' tidy(learned, "values")
#' @export
sr_features <- function(data, position = NULL, inputs = NULL, time = NULL, state = NULL,
                        from = NULL, to = NULL, episode = NULL, features = NULL, terminal = NULL,
                        basis = NULL, arena = NULL, extent = NULL, method = NULL, alpha = NULL,
                        gamma = NULL, horizon = NULL, tau = NULL, gap = NULL, lambda = NULL,
                        count = NULL, trace = NULL, init = NULL, reward = NULL, context = NULL,
                        reward_alpha = NULL, weights = NULL, at = NULL, columns = NULL,
                        threads = NULL, order = NULL, filter = NULL, encoding = NULL,
                        na_values = NULL, sheet = NULL) {
  options <- collect_options()
  options$features <- as_feature_table(features)
  options$arena <- as_graph(arena)
  options$weights <- as_weights(weights)
  options$at <- if (!is.null(at)) as_time_series(at)
  options$episode <- c(get_grouping_columns(data), episode)
  data <- if (inherits(data, "Matrix")) as.matrix(data) else data
  is_all_positions <- is.null(position) && !(is.null(basis) && is.null(arena) && is.null(extent))
  source <- if (!is.null(features)) {
    as_data(data)
  } else if (is.matrix(data) && !is_all_positions) {
    as_frame(as_named_frame(data))
  } else if (is.list(data) && !is.data.frame(data) && !is_all_positions) {
    options$episode <- c(".episode", episode)
    as_frame(stack_episodes(data))
  } else {
    as_time_series(convert_time_to_seconds(data, time))
  }
  new_result(run_command("features", source, options), threads)
}

#' @rdname sr_result
#' @export
as.matrix.sr_features <- function(x, ...) {
  as.matrix.sr_result(tidy(x, "matrix"))
}

as_named_frame <- function(values) {
  stats::setNames(as.data.frame(values), colnames(values) %||% seq_len(ncol(values)))
}

convert_time_to_seconds <- function(data, time) {
  times <- if (is.data.frame(data) && is_string(time)) data[[time]]
  if (inherits(times, c("Date", "POSIXt", "difftime"))) {
    data[[time]] <- as.double(times - min(times, na.rm = TRUE), units = "secs")
  }
  data
}

as_time_series <- function(series) {
  if (is.data.frame(series) || is.character(series)) {
    return(as_data(series))
  }
  episodes <- as_episodes(if (is.list(series)) series else list(series))
  list("matrix", t(do.call(rbind, episodes)) + 0, vapply(episodes, nrow, 1L))
}

stack_episodes <- function(episodes) {
  episodes <- as_episodes(episodes)
  episode_ids <- rep(seq_along(episodes), vapply(episodes, nrow, 1L))
  cbind(as_named_frame(do.call(rbind, episodes)), .episode = episode_ids)
}

as_episodes <- function(episodes) {
  episodes <- lapply(episodes, as.matrix)
  widths <- unique(vapply(episodes, ncol, 1L))
  if (length(widths) != 1 || !all(vapply(episodes, is.numeric, NA))) {
    abort_srkit("features or positions must be matrices of numbers, all with the same columns")
  }
  episodes
}

as_feature_table <- function(features) {
  if (is.matrix(features)) {
    states <- as_states(rownames(features)) %||% seq_len(nrow(features))
    features <- cbind(state = states, as_named_frame(features))
  }
  if (!is.null(features)) as_data(features)
}

as_weights <- function(weights) {
  if (is.numeric(weights)) {
    weights <- tibble::tibble(feature = names(weights), weight = as.double(weights))
  }
  if (!is.null(weights)) as_data(weights)
}

#' Results
#'
#' [sr_learn()], [sr_solve()], [sr_run()], [sr_features()], [sr_analyze()] and [sr_recover()] each
#' return a tibble that holds a handle to the underlying result, also after [saveRDS()].
#'
#' * `tidy()` returns a plain tibble: this table, or another `kind` of table.
#' * `plot()` draws srkit's own figure, or saves it.
#' * `as.matrix()` reshapes the current table to a matrix, so filter a sweep to one SR first. After
#'   `dplyr::group_by()` a result is a plain tibble, and has none of these methods.
#' * `sr_save()` writes the same files as the command line, and `sr_load()` reads a result saved
#'   from R, Python or the command line.
#'
#' A figure shows the complete result. A modified table is therefore rejected, unless it is a sweep
#' that was filtered to complete SRs.
#'
#' @param x,target,current A result.
#' @param kind The kind of table or figure. Each function's page lists its kinds.
#' @param file For `plot()`, a `.png`, `.svg` or `.pdf` to write instead of drawing. For
#'   `sr_save()`, a `.csv`, `.tsv` or `.parquet` for the table, an `.npz` for an SR or features, or
#'   a directory for a fit, a recovery or runs.
#' @param ... Not used.
#' @returns `plot()` and `sr_save()` return `x`, invisibly.
#' @examples
#' sweep <- sr_solve("ring:4", gamma = c(0.5, 0.9))
#' as.matrix(sweep[sweep$gamma == 0.5, ])
#' plot(sweep)
#'
#' file <- tempfile(fileext = ".npz")
#' sr_save(sweep, file)
#' sr_load(file)
#' @name sr_result
NULL

# Wraps `native_result` as an R object. `prototypes` are input columns, whose types are applied to
# the result's columns of the same names.
new_result <- function(native_result, threads = NULL, prototypes = NULL) {
  handle <- list2env(c(native_result, list(threads = threads)), parent = emptyenv())
  metadata <- query_result("metadata", handle)
  handle$summary <- metadata$summary
  handle$members <- metadata$details$member_count
  if (handle$class == "sr_fit") {
    return(new_fit(handle, metadata, prototypes))
  }
  handle$table <- restore_column_types(as_table(query_result("table", handle)), prototypes)
  signal_warnings(metadata$warnings)
  tibble::new_tibble(handle$table, srkit = handle, class = c(handle$class, "sr_result"))
}

restore_column_types <- function(table, prototypes) {
  for (name in intersect(names(Filter(is_factor_or_date, prototypes)), names(table))) {
    values <- unique(prototypes[[name]])
    table[[name]] <- values[match(table[[name]], as.vector(as_native_vector(values)))]
  }
  table
}

is_factor_or_date <- function(column) {
  inherits(column, c("factor", "Date", "POSIXct"))
}

signal_warnings <- function(warnings, subclass = NULL) {
  for (message in warnings) {
    rlang::warn(message, class = c(subclass, "srkit_warning"))
  }
}

as_plain_tibble <- function(x) {
  tibble::new_tibble(as.list(x)[seq_along(x)], nrow = nrow(x))
}

is_unchanged <- function(x) {
  identical(as_plain_tibble(x), attr(x, "srkit")$table)
}

get_handle <- function(x) {
  handle <- attr(x, "srkit")
  if (is.null(handle)) {
    abort_invalid_type("this", "a result of srkit", x)
  }
  if (!is.data.frame(x) || is_unchanged(x)) {
    return(handle)
  }
  members <- match_sweep_members(as_plain_tibble(x), handle)
  if (is.null(members)) {
    abort_srkit(
      "this table was changed after srkit created it, so it does not match the underlying result; ",
      "use the original, or treat this one as a plain tibble"
    )
  }
  native_subset <- query_result("subset", handle, members = members)
  list2env(c(native_subset, list(threads = handle$threads)))
}

# Returns the indices of the sweep's SRs whose rows are exactly `table`, or else NULL.
match_sweep_members <- function(table, handle) {
  has_all_columns <- identical(names(table), names(handle$table))
  if (is.null(handle$members) || nrow(table) == 0 || !has_all_columns) {
    return(NULL)
  }
  rows_per_member <- nrow(handle$table) %/% handle$members
  get_first_rows <- \(rows) rows[seq(1, nrow(rows), by = rows_per_member), ]
  members <- tryCatch(
    vctrs::vec_match(get_first_rows(table), get_first_rows(handle$table)),
    error = \(error) NA
  )
  rows <- rep((members - 1) * rows_per_member, each = rows_per_member) + seq_len(rows_per_member)
  if (!anyNA(members) && identical(table, handle$table[rows, ])) members
}

#' @importFrom pillar tbl_sum
#' @export
tbl_sum.sr_result <- function(x, ...) {
  c(NextMethod(), if (is_unchanged(x)) c(srkit = attr(x, "srkit")$summary))
}

# A summary is a new table, so it drops the handle to the result.
#' @exportS3Method dplyr::dplyr_reconstruct
dplyr_reconstruct.sr_result <- function(data, template) { # nolint: object_name_linter.
  if (all(names(template)[1:2] %in% names(data))) NextMethod() else as_plain_tibble(data)
}

#' @rdname sr_result
#' @export
tidy.sr_result <- function(x, kind = NULL, ...) {
  rlang::check_dots_empty()
  if (is.null(kind)) {
    return(as_plain_tibble(x))
  }
  as_table(query_result("table", get_handle(x), kind = kind))
}

#' @rdname sr_result
#' @export
plot.sr_result <- function(x, kind = NULL, file = NULL, ...) {
  rlang::check_dots_empty()
  pixels <- query_result("figure", get_handle(x), kind = kind, file = as_path(file))
  if (is.null(file)) {
    size <- as.integer(c(length(pixels[[2]]) / pixels[[1]], pixels[[1]]))
    grid::grid.newpage()
    grid::grid.raster(structure(pixels[[2]], dim = size, class = "nativeRaster"))
  }
  invisible(x)
}

#' @rdname sr_result
#' @export
as.matrix.sr_result <- function(x, ...) {
  axes <- Find(\(names) all(names %in% names(x)), matrix_axis_columns)
  if (is.null(axes)) {
    return(as.matrix(as_plain_tibble(x), ...))
  }
  # Keep the original order of the states, regardless of the order of the rows.
  labels <- lapply(axes, \(axis) {
    intersect(c(unique(attr(x, "srkit")$table[[axis]]), unique(x[[axis]])), x[[axis]])
  })
  indices <- match(x[[axes[[1]]]], labels[[1]]) +
    length(labels[[1]]) * (match(x[[axes[[2]]]], labels[[2]]) - 1)
  if (anyDuplicated(indices)) {
    abort_srkit("this table holds several matrices; filter it to one, such as one gamma")
  }
  result <- array(NA_real_, lengths(labels), stats::setNames(labels, axes))
  result[indices] <- x[[find_value_column(x, axes)]]
  if ("value_imaginary" %in% names(x)) {
    result[indices] <- result[indices] + 1i * x$value_imaginary
  }
  result
}

matrix_axis_columns <- list(c("from", "to"), c("state", "component"), c("state", "earlier"))

find_value_column <- function(x, axes) {
  original_names <- names(attr(x, "srkit")$table %||% x)
  default_name <- original_names[match(axes[[2]], original_names) + 1]
  new_names <- setdiff(names(x), original_names)
  if (!default_name %in% names(x) && length(new_names) != 1) {
    abort_srkit(
      "this table has no column \"", default_name, "\", and no single new column replaces it"
    )
  }
  if (default_name %in% names(x)) default_name else new_names
}

#' @rdname sr_result
#' @export
all.equal.sr_result <- function(target, current, ...) {
  if (inherits(current, "sr_result")) {
    current <- as_plain_tibble(current)
  }
  all.equal(as_plain_tibble(target), current, ...)
}

#' @rdname sr_result
#' @export
sr_save <- function(x, file, kind = NULL) {
  handle <- get_handle(x)
  if (!is.null(kind) && handle$class %in% c("sr_fit", "sr_runs")) {
    abort_srkit("this result is saved whole, so `kind` does not apply")
  }
  query_result("save", handle, file = as_path(file), kind = kind)
  invisible(x)
}

#' @rdname sr_result
#' @export
sr_load <- function(file) {
  if (!is_string(file)) {
    abort_invalid_type("`file`", "one path", file)
  }
  new_result(run_command("load", as_path(file), list()))
}

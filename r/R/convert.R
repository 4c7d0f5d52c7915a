# Type dispatch on user input. Each input becomes a list of a type tag and its payload.

table_suffixes <- "\\.(csv|tsv|txt|gz|xlsx|xls|ods|parquet|npy|npz)$"

is_string <- function(value) {
  is.character(value) && length(value) == 1 && !is.na(value)
}

as_path <- function(path) {
  if (is.character(path)) enc2utf8(path.expand(path)) else path
}

abort_invalid_type <- function(description, expected, value) {
  abort_srkit(description, " must be ", expected, ", and this ", class(value)[[1]], " is not")
}

# Returns a vector that Rust can read (numeric, logical, UTF-8 or a factor), or NULL for a list or
# matrix column.
as_native_vector <- function(values) {
  if (inherits(values, c("Date", "POSIXt"))) {
    format_dates(values)
  } else if (is.list(values) || NCOL(values) > 1) {
    NULL
  } else if (is.factor(values)) {
    attr(values, "levels") <- enc2utf8(levels(values))
    values
  } else if (inherits(values, "integer64")) {
    convert_integer64(values)
  } else if (inherits(values, "difftime")) {
    as.double(values, units = "secs")
  } else if (is.object(values)) {
    # A class such as haven's may declare its own missing values.
    as_utf8(replace(as.vector(unclass(values)), is.na(values), NA))
  } else {
    as_utf8(values)
  }
}

# Returns ISO 8601 text, as for a date in a file. Midnight in UTC is a date.
format_dates <- function(dates) {
  if (inherits(dates, "Date")) {
    return(format(dates, "%Y-%m-%d"))
  }
  # format() truncates, so adding half a microsecond makes it round.
  text <- format(as.POSIXct(dates) + 5e-7, "%Y-%m-%d %H:%M:%OS6%z")
  text <- sub("([+-]\\d\\d)(\\d\\d)$", "\\1:\\2", sub("\\+0000$", "", text))
  sub(" 00:00:00$", "", sub(".000000", "", text, fixed = TRUE))
}

# Returns doubles if they hold every value exactly, and else text.
convert_integer64 <- function(integers) {
  text <- bit64::as.character.integer64(integers)
  numbers <- as.double(text)
  if (all(abs(numbers) < 2^53, na.rm = TRUE)) numbers else text
}

# Formats each row of a list, matrix or data frame column as text.
format_rows <- function(column) {
  vapply(vctrs::vec_chop(column), \(row) enc2utf8(toString(unlist(row))), "")
}

as_frame <- function(frame) {
  convert_column <- function(index, allows_text) {
    as_native_vector(frame[[index]]) %||% if (allows_text) format_rows(frame[[index]])
  }
  list("table", enc2utf8(as.character(names(frame))), convert_column)
}

# Returns whether `value` holds paths. The suffix is not enough: a state label may have one.
are_files <- function(value) {
  have_table_suffix <- \(paths) all(grepl(table_suffixes, paths, ignore.case = TRUE))
  are_table_names <- is.character(value) && have_table_suffix(value[1]) && have_table_suffix(value)
  is_string(value) || (are_table_names && any(grepl("/", value, fixed = TRUE) | file.exists(value)))
}

as_data <- function(data) {
  if (is.data.frame(data)) {
    as_frame(data)
  } else if (are_files(data)) {
    list("files", as_path(data))
  } else if (is.matrix(data) && !is.null(colnames(data))) {
    as_frame(as.data.frame(data))
  } else if (is.matrix(data) && ncol(data) > 1) {
    list("episodes", as_native_vector(as.vector(t(data))), rep(ncol(data), nrow(data)))
  } else if (is.list(data) && length(data) > 0 && all(vapply(data, is.atomic, NA))) {
    states <- as_native_vector(unlist(drop_classes(data), use.names = FALSE))
    list("episodes", states, lengths(data, FALSE))
  } else if (is.atomic(data) && !is.null(data)) {
    list("sequence", as_native_vector(data))
  } else {
    expected <- "a data frame, a path, a vector of states or a list of episodes"
    abort_invalid_type("data", expected, data)
  }
}

# Converts each classed vector, because unlist() would drop its class and use a factor's codes.
drop_classes <- function(vectors) {
  lapply(vectors, \(vector) if (is.object(vector)) as.vector(as_native_vector(vector)) else vector)
}

# Returns `options` with the converted `graph` added as `source`.
as_required_graph <- function(graph, states, directed) {
  if (is.null(graph)) {
    abort_srkit("the graph is NULL")
  }
  as_graph(graph, states, directed)
}

as_graph <- function(graph, states = NULL, directed = NULL) {
  if (is.null(graph)) {
    NULL
  } else if (is_string(graph)) {
    list("text", as_path(graph))
  } else if (is.data.frame(graph)) {
    as_frame(graph)
  } else if (inherits(graph, "igraph")) {
    convert_igraph(graph, directed)
  } else if (is.matrix(graph) && all(c("from", "to") %in% colnames(graph))) {
    as_frame(as.data.frame(graph))
  } else if (is.matrix(graph) || inherits(graph, "Matrix")) {
    convert_weight_matrix(graph, states, isTRUE(directed))
  } else {
    expected <- "a name, a path, a data frame, a matrix or an igraph graph"
    abort_invalid_type("a graph", expected, graph)
  }
}

convert_igraph <- function(graph, directed) {
  is_directed <- igraph::is_directed(graph)
  if (!is.null(directed) && !identical(directed, is_directed)) {
    abort_srkit("`directed` contradicts the graph's own directedness")
  }
  endpoints <- igraph::as_edgelist(graph, names = FALSE)
  # igraph's walks can enter an undirected self-loop at either end, so it counts twice.
  indices <- c(seq_len(nrow(endpoints)), which(!is_directed & endpoints[, 1] == endpoints[, 2]))
  attributes <- as_frame(lapply(igraph::edge_attr(graph), \(values) values[indices]))
  labels <- as_native_vector(igraph::vertex_attr(graph, "name") %||% seq_len(igraph::vcount(graph)))
  sources <- as.integer(endpoints[indices, 1])
  targets <- as.integer(endpoints[indices, 2])
  c(list("attributed", labels, sources, targets, is_directed), attributes[-1])
}

# Pads `weights` to the union of its states. A table of transition counts has no column for a start
# state and no row for a terminal state.
complete_states <- function(weights) {
  rows <- rownames(weights)
  columns <- colnames(weights)
  has_both_names <- !is.null(rows) && !is.null(columns) && !anyDuplicated(rows)
  is_count_table <- is.table(weights) || (is.matrix(weights) && any(rows %in% columns))
  if (!has_both_names || !is_count_table || setequal(rows, columns) || is_mangled(rows, columns)) {
    return(weights)
  }
  states <- union(rows, columns)
  square_weights <- matrix(0, length(states), length(states), dimnames = list(states, states))
  square_weights[rows, columns] <- weights
  square_weights
}

# Returns whether `columns` are the names `rows` after make.names(), which read.csv() applies.
is_mangled <- function(rows, columns) {
  identical(columns, make.names(rows))
}

convert_weight_matrix <- function(weights, states, directed) {
  weights <- align_square_matrix(complete_states(weights), "a matrix of weights")
  dimension_names <- as_states(rownames(weights) %||% colnames(weights))
  labels <- as_native_vector(dimension_names %||% states %||% seq_len(nrow(weights)))
  if (length(labels) != nrow(weights)) {
    abort_srkit(
      "`states` has length ", length(labels), ", but the matrix has ", nrow(weights), " rows"
    )
  }
  if (is.matrix(weights)) {
    return(list("dense", labels, as.double(t(weights)), directed))
  }
  indices <- Matrix::which(weights != 0 | is.na(weights), arr.ind = TRUE)
  list("edges", labels, indices[, 1], indices[, 2], as.double(weights[indices]), directed)
}

# Returns the square numeric matrix `values` with its columns in the order of its rows.
# `description` names it in errors.
align_square_matrix <- function(values, description) {
  is_numeric <- inherits(values, "Matrix") || is.numeric(values) || is.logical(values)
  if (!is_numeric || length(dim(values)) != 2 || nrow(values) != ncol(values)) {
    abort_srkit(description, " must be a square matrix of numbers")
  }
  rows <- rownames(values)
  columns <- colnames(values)
  is_partial <- any(rows %in% columns) && !setequal(rows, columns) && !is_mangled(rows, columns)
  if (is_partial) {
    abort_srkit("the row names and the column names of ", description, " differ")
  }
  is_shuffled <- !identical(rows, columns) && !anyDuplicated(rows) && setequal(rows, columns)
  if (is_shuffled) values[, rows, drop = FALSE] else values
}

# Returns `labels` as integers if all of them parse as integers, since R stores names as strings.
as_states <- function(labels) {
  numbers <- suppressWarnings(as.integer(labels))
  if (identical(as.character(numbers), labels)) numbers else labels
}

as_numbers <- function(values, description) {
  if (is.null(values)) {
    return(NULL)
  }
  if (is.data.frame(values) || is_string(values)) {
    return(as_data(values))
  }
  numbers <- unlist(if (is.object(values)) as_native_vector(values) %||% values else values)
  if (!is.numeric(numbers) || length(numbers) != length(values)) {
    abort_invalid_type(description, "numbers, optionally named, a data frame or a path", values)
  }
  if (is.null(names(values))) {
    list("vector", as.double(numbers))
  } else {
    list("named", enc2utf8(names(values)), as.double(numbers))
  }
}

as_policy <- function(policy) {
  if (is.data.frame(policy)) {
    as_frame(policy)
  } else if (!is.null(names(policy))) {
    as_frame(data.frame(state = names(policy), action = unlist(policy), probability = 1))
  } else {
    as_path(policy)
  }
}

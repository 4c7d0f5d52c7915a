test_that("set.seed() makes every random call repeatable", {
  fit <- sr_fit(cars, dist ~ speed)
  calls <- list(
    \() sr_walk("karate"),
    \() tidy(sr_run("four-rooms", episodes = 3, runs = 2)),
    \() simulate(fit),
    \() tidy(sr_recover(fit, replicates = 3)),
    \() sr_fit(cars, dist ~ speed)$seed
  )
  for (call in calls) {
    set.seed(1)
    first_result <- call()
    expect_false(identical(call(), first_result))
    set.seed(1)
    expect_identical(call(), first_result)
  }
})

test_that("errors are conditions that name the argument and the call", {
  error <- expect_error(sr_learn(1:5, reward_alpha = "a"), class = "srkit_usage_error")
  expect_match(conditionMessage(error), '`reward_alpha` must be a number, not "a"')
  expect_identical(conditionCall(error), quote(sr_learn(1:5, reward_alpha = "a")))
  expect_error(sr_learn(1:5, gamma = c(0.5, NA)), "`gamma` must be one or more numbers")
  expect_error(sr_learn(1:5, bidirectional = NA), "must be TRUE or FALSE")
  expect_error(sr_learn(1:5, states = c(1, NA)), "missing value")
  expect_error(sr_learn("nowhere.csv"), "nowhere.csv", class = "srkit_io_error")
  expect_error(sr_learn(cars, state = "sped"), 'did you mean "speed"', class = "srkit_data_error")
  expect_error(sr_learn(tibble::tibble(s = list(1, 2))), "one number or string a row")
  expect_error(sr_solve(matrix(1, 2, 3)), "square matrix")
  expect_error(sr_solve(matrix(c(1, NA, 1, 1), 2)), class = "srkit_error")
  expect_error(sr_run("four-rooms", phases = list(list(episode = 1))), 'did you mean "episodes"')
})

test_that("a long call can be interrupted, and later calls succeed", {
  skip_on_os("windows")
  system(paste("(sleep 1; kill -INT", Sys.getpid(), ")"), wait = FALSE)
  outcome <- tryCatch(
    sr_run("four-rooms", agent = "sr-dyna", episodes = 1e5, runs = 100),
    interrupt = \(condition) "interrupted"
  )
  expect_identical(outcome, "interrupted")
  expect_equal(nrow(sr_solve("ring:3")), 9)
})

test_that("results still work in another process after saveRDS()", {
  fit <- sr_fit(cars, dist ~ speed)
  results <- list(
    sr_solve("ring:4"), sr_learn(1:3), sr_run("four-rooms", episodes = 3, runs = 2), fit,
    sr_analyze("spectrum", "karate"), sr_features(diag(3)), sr_recover(fit, replicates = 3)
  )
  directory <- tempfile()
  dir.create(directory)
  paths <- file.path(directory, c("results.rds", "before.svg", "after.svg"))
  saveRDS(results, paths[[1]])
  script <- sprintf(
    'for (x in readRDS("%s")) { plot(x, file = "%s"); writeLines(readLines("%2$s")) }',
    paths[[1]], paths[[3]]
  )
  actual <- system2(file.path(R.home("bin"), "Rscript"), c("-e", shQuote(script)), stdout = TRUE)
  expected <- lapply(results, function(result) {
    plot(result, file = paths[[2]])
    readLines(paths[[2]])
  })
  expect_identical(actual, unlist(expected))
})

test_that("a filtered sweep selects its SRs, and other modifications are rejected", {
  sweep <- sr_solve("community", gamma = c(0.5, 0.9))
  filtered_sweep <- dplyr::filter(sweep, gamma == 0.9)
  expect_equal(
    tidy(sr_analyze(filtered_sweep, "similarity")),
    tidy(sr_analyze("similarity", "community"))
  )
  expect_equal(
    as.matrix(dplyr::arrange(filtered_sweep, successor_value)),
    as.matrix(sr_solve("community"))
  )
  expect_error(as.matrix(sweep), "several matrices")
  expect_error(plot(sweep[1:5, ]), "was changed")
  expect_error(plot(dplyr::mutate(filtered_sweep, successor_value = 0)), "was changed")
  expect_output(print(sweep), "Read 30 undirected edges")
  expect_no_match(capture.output(print(filtered_sweep)), "Read 30")
})

test_that("saved results round-trip", {
  directory <- tempfile()
  dir.create(directory)
  sr <- sr_learn(c("a", "b", "a"), gamma = c(0, 0.5))
  sr_save(sr, file.path(directory, "sr.npz"))
  expect_true(all.equal(sr_load(file.path(directory, "sr.npz")), sr))
  sr_save(sr, file.path(directory, "sr.csv"))
  expect_equal(read.csv(file.path(directory, "sr.csv")), as.data.frame(tidy(sr)))
  fit <- sr_fit(cars, dist ~ speed)
  sr_save(fit, file.path(directory, "fit"))
  expect_equal(augment(sr_load(file.path(directory, "fit"))), augment(fit))
})

test_that("a figure is drawn on R's device", {
  grDevices::pdf(NULL)
  on.exit(grDevices::dev.off())
  plot(sr_solve("ring:4"))
  raster <- grid::grid.get(grid::grid.ls(print = FALSE)$name)$raster
  expect_gt(min(dim(raster)), 300)
  expect_gt(length(unique(as.integer(raster))), 100)
})

test_that("values follow a reward change between phases", {
  phases <- list(list(episodes = 300), list(episodes = 300, rewards = c(r1c3 = 4), name = "more"))
  values <- tidy(sr_run("S.1", phases = phases, runs = 1, seed = 1), "values")
  max_values <- tapply(values$value, values$phase, max)
  expect_equal(as.vector(max_values[c("1", "more")]), c(1, 4), tolerance = 1e-4)
})

test_that("eigenvectors are those of eigen()", {
  vectors <- as_unnamed_matrix(sr_analyze("spectrum", "path:6", components = 2))
  expected <- eigen(as_unnamed_matrix(sr_solve("path:6")))$vectors[, 1:2]
  expect_equal(abs(colSums(vectors * expected)), c(1, 1))
})

test_that("one-hot features give the tabular SR", {
  set.seed(1)
  states <- sample(3, 100, replace = TRUE)
  expected <- learn_reference_sr(states, 3, 0.1, 0.9)
  expect_equal(as_unnamed_matrix(sr_features(diag(3)[states, ], alpha = 0.1)), expected)
  features_result <- sr_features(states, features = diag(3), alpha = 0.1, weights = c(0, 0, 2))
  expect_equal(tidy(features_result, "values")$value, 2 * expected[, 3])
})

test_that("times may be dates, and positions a matrix", {
  path <- data.frame(t = 1:200 / 2, x = sin(1:200 / 9), y = cos(1:200 / 7))
  learn_features <- \(data, ...) as_unnamed_matrix(sr_features(data, basis = "place:9", ...))
  dated_path <- transform(path, t = as.POSIXct("2020-01-01", tz = "UTC") + t)
  timed_sr <- learn_features(dated_path, time = "t", position = c("x", "y"), tau = 2)
  expect_equal(learn_features(as.matrix(path[-1]), gamma = exp(-0.25)), timed_sr)
})

test_that("as.matrix() uses a replaced value column, and a summary drops the handle", {
  sr <- sr_solve("ring:40")
  halved_sr <- dplyr::mutate(sr, half = successor_value / 2, .keep = "unused")
  expect_equal(as.matrix(halved_sr), as.matrix(sr) / 2)
  expect_error(as.matrix(sr[-3]), 'no column "successor_value"')
  expect_lt(length(serialize(dplyr::count(sr, gamma), NULL)), 1000)
})

test_that("feature transitions do not cross groups", {
  rows <- data.frame(id = c(1, 1, 2, 2), a = c(1, 0, 1, 0), b = c(0, 1, 0, 1))
  grouped_result <- sr_features(dplyr::group_by(rows, id), alpha = 0.5)
  expect_equal(as_unnamed_matrix(grouped_result)[2, ], c(0, 1))
})

test_that("empty inputs are rejected, and empty results are returned", {
  for (input in list(character(), integer(), double(), logical(), factor(), list(), cars[0, ])) {
    expect_error(sr_learn(input), class = "srkit_error")
    expect_error(sr_solve("ring:3", reward = input), class = "srkit_error")
    expect_error(sr_compare(input), class = "srkit_error")
    expect_error(sr_features(input), class = "srkit_error")
  }
  expect_equal(nrow(sr_solve("ring:3", terminal = character())), 9)
  disconnected_edges <- data.frame(from = c("a", "c"), to = c("b", "d"))
  expect_equal(nrow(tidy(sr_analyze("subgoals", disconnected_edges), "doors")), 0)
})

test_that("unnamed weights match the features by position for every input type", {
  rows <- cbind(red = c(1, 0, 0, 1), green = c(0, 1, 0, 0), blue = c(0, 0, 1, 0))
  for (data in list(rows, unname(rows), list(rows, rows), list(unname(rows), unname(rows)))) {
    weights <- tidy(sr_features(data, weights = c(5, 6, 7)), "weights")
    expect_equal(weights$weight, c(5, 6, 7))
    names <- colnames(if (is.list(data)) data[[1]] else data)
    expect_equal(weights$feature, names %||% c("1", "2", "3"))
    expect_error(sr_features(data, weights = c(5, 6)), "2 weights given for 3 features")
  }
})

test_that("a graph's name can be piped into an analysis", {
  piped_result <- "four-rooms" |> sr_analyze("spectrum")
  expect_equal(tidy(piped_result), tidy(sr_analyze("spectrum", "four-rooms")))
})

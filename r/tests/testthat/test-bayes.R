set.seed(1)
trials <- simulate_mixed_study()
fit <- fit_quietly(
  trials, y ~ x,
  subject = "id", group = "age", chains = 2, draws = 100, warmup = 100
)

test_that("the default for several subjects is a posterior, with SD rows", {
  expect_equal(glance(fit)$method, "bayes")
  expect_equal(tidy(fit)$term, rep(c("mean", "age", "sd"), 3))
  expect_named(coef(fit), c("sigma", "intercept", "x"))
  expect_named(fixef(fit), c("sigma", "sigma~age", "intercept", "intercept~age", "x", "x~age"))
  expect_equal(glance(fit)$rhat, max(fit$group$rhat))
  expect_equal(attr(logLik(fit), "df"), 9)
  expect_equal(unname(attr(VarCorr(fit)$id, "stddev")), fit$group$estimate[c(3, 6, 9)])
  expect_equal(predict(fit, trials), fitted(fit))
  expect_equal(rownames(summary(fit)$sds), c("sd(sigma)", "sd(intercept)", "sd(x)"))
  expect_equal(summary(fit)$means$upper, fit$group$natural_upper[c(1, 4, 7)])
  expect_true("sd(x)" %in% tidy(fit, "priors")$target)
})

test_that("the group table matches the package posterior's summary of the draws", {
  skip_if_not_installed("posterior")
  draws <- posterior::as_draws(fit)
  expect_equal(dim(draws), c(100, 2, 9))
  expect_equal(posterior::variables(draws)[7:9], c("b_x", "b_x_age", "sd_id__x"))
  # posterior warns when it caps an effective sample size, which srkit also does.
  summary <- suppressWarnings(posterior::summarise_draws(draws, "mean", "sd", "rhat", "ess_bulk"))
  expected <- lapply(summary, as.vector)
  expect_equal(fit$group$estimate, expected$mean)
  expect_equal(fit$group$se, expected$sd)
  expect_equal(fit$group$rhat, expected$rhat, tolerance = 1e-6)
  expect_equal(fit$group$ess, expected$ess_bulk, tolerance = 1e-6)

  values <- unclass(posterior::as_draws_matrix(fit))
  quantiles <- t(apply(values, 2, quantile, c(0.1, 0.9)))
  expect_equal(confint(fit, level = 0.8, scale = "fitting"), quantiles, ignore_attr = TRUE)
  expect_equal(confint(fit, "sigma", 0.8)[1, ], exp(quantiles[1, ]), ignore_attr = TRUE)
  expect_equal(vcov(fit), cov(values[, -c(3, 6, 9)]), ignore_attr = TRUE)
})

test_that("the subjects' draws give their estimates and their random effects", {
  skip_if_not_installed("posterior")
  draws <- posterior::as_draws_df(fit, subjects = TRUE)
  expect_equal(mean(draws[["id[2,x]"]]), fit$subjects$x[[2]])
  age <- trials$age[[61]] - mean(trials$age)
  deviations <- log(draws[["id[2,sigma]"]]) - draws$b_sigma - draws$b_sigma_age * age
  expect_equal(ranef(fit)$id["2", "sigma"], mean(deviations))
  expect_equal(draws$b_x, tidy(fit, "draws")$x)
  selected_draws <- posterior::as_draws_array(fit, variable = "^sd_", regex = TRUE)
  expect_equal(posterior::nvariables(selected_draws), 3)
  expect_error(posterior::as_draws(sr_fit(cars, dist ~ 1)), "bayes", class = "srkit_error")
})

test_that("the package loo gives the elpd of anova()", {
  skip_if_not_installed("loo")
  flat <- suppressWarnings(update(fit, . ~ 1))
  table <- suppressWarnings(anova(flat, fit))
  result <- suppressWarnings(loo::loo(fit))
  expect_equal(dim(result), c(200, 6))
  # The two choose the length of the smoothed tail differently.
  expect_lt(abs(result$estimates["elpd_loo", "Estimate"] - table["fit", "elpd"]), 0.5)
  expect_false("Pr(>Chisq)" %in% names(table))
})

test_that("draws survive saveRDS() and sr_save()", {
  file <- tempfile()
  saveRDS(fit, file)
  expect_equal(confint(readRDS(file), level = 0.5), confint(fit, level = 0.5))
  directory <- tempfile()
  sr_save(fit, directory)
  expect_equal(vcov(sr_load(directory)), vcov(fit))
})

test_that("a failure to converge is the first warning, and is printed first", {
  # The labels "a" and "A" cause a warning while the data are read.
  labelled_trials <- transform(trials, kind = c("a", "A"))
  conditions <- list()
  record_warning <- function(condition) {
    conditions <<- c(conditions, list(condition))
    invokeRestart("muffleWarning")
  }
  short_fit <- withCallingHandlers(
    update(fit, . ~ . + kind, data = labelled_trials, draws = 20),
    warning = record_warning
  )
  expect_s3_class(conditions[[1]], "srkit_convergence_warning")
  expect_match(conditionMessage(conditions[[1]]), "did not converge")
  expect_match(vapply(conditions[-1], conditionMessage, ""), '"A"', all = FALSE)
  for (object in list(short_fit, summary(short_fit))) {
    lines <- capture.output(print(object))
    expect_match(lines[[1]], "^Warning: .*did not converge")
    expect_equal(sum(lines == lines[[1]]), 1)
  }
})

test_that("a fit of the priors has no likelihood", {
  prior_fit <- suppressWarnings(update(fit, prior_only = TRUE))
  expect_error(logLik(prior_fit), "no likelihood", class = "srkit_error")
  expect_true(is.na(glance(prior_fit)$logLik))
  expect_output(print(summary(prior_fit)), "credible intervals")
})

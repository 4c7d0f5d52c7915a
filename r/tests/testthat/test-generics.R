test_that("the generics of one subject's fit match lm()", {
  fit <- sr_fit(mtcars, mpg ~ wt + factor(cyl))
  reference <- lm(mpg ~ wt + factor(cyl), mtcars)
  expect_equal(unname(fixef(fit)[-1]), unname(coef(reference)))
  expect_equal(unname(vcov(fit)[-1, -1]), unname(vcov(reference)), tolerance = 1e-4)
  expect_equal(
    confint(fit, "wt", level = 0.8), confint(reference, "wt", level = 0.8),
    tolerance = 1e-4
  )
  expect_equal(logLik(fit), logLik(reference), ignore_attr = "nall")
  expect_equal(c(AIC(fit), BIC(fit)), c(AIC(reference), BIC(reference)))
  expect_equal(BIC(fit, reference)$BIC, rep(BIC(reference), 2))
  expect_equal(sigma(fit), sqrt(mean(residuals(reference)^2)))
  # The new rows have neither the reference level nor any variation.
  new_rows <- data.frame(wt = c(3, 3), cyl = 8)
  expect_equal(predict(fit, new_rows), unname(predict(reference, new_rows)))
  expect_equal(predict(fit), fitted(fit))
  expect_named(augment(fit, newdata = new_rows), c("wt", "cyl", ".fitted", ".resid"))
})

test_that("a logistic regression's generics match glm()", {
  fit <- sr_fit(mtcars, am ~ wt, family = "bernoulli")
  reference <- glm(am ~ wt, binomial, mtcars, control = list(epsilon = 1e-14))
  expected <- confint.default(reference, level = 0.5)
  expect_equal(unname(confint(fit, level = 0.5)), unname(expected), tolerance = 1e-4)
  expect_equal(unname(vcov(fit)), unname(vcov(reference)), tolerance = 1e-4)
  expected <- anova(update(reference, . ~ 1), reference, test = "Chisq")[["Pr(>Chi)"]]
  expect_equal(anova(fit, update(fit, . ~ 1))[["Pr(>Chisq)"]], expected, tolerance = 1e-6)
  expect_error(sigma(fit), "bernoulli has no parameter sigma", class = "srkit_error")
})

test_that("separate fits have the covariance and the t intervals of a mean", {
  set.seed(1)
  fit <- fit_quietly(simulate_mixed_study(), y ~ x, subject = "id", method = "ml")
  estimates <- fit$subjects[c("intercept", "x")]
  expect_equal(vcov(fit)[-1, -1], cov(estimates) / 6)
  expected <- t.test(estimates$x, conf.level = 0.99)$conf.int
  expect_equal(as.vector(confint(fit, "x", 0.99)), as.vector(expected))
  table <- tidy(fit, conf.int = TRUE, conf.level = 0.99)
  expect_equal(c(table$conf.low[[3]], table$conf.high[[3]]), as.vector(expected))
  expect_equal(c(table$natural_lower[[1]]), exp(table$conf.low[[1]]))
  flat <- suppressWarnings(update(fit, . ~ 1))
  expect_equal(AIC(fit, flat)$AIC, sr_compare(fit, flat)$aic)
  expect_equal(BIC(fit, flat)$BIC, sr_compare(fit, flat)$bic)
  expect_error(ranef(fit), "ml has no random effects", class = "srkit_error")
  expect_error(VarCorr(fit), "ml has no random effects", class = "srkit_error")
})

# srkit also lets sigma vary between subjects, and lme4 does not. So estimates agree within a tenth
# of a standard error, SDs within 5%, and log-likelihoods within 2.
test_that("a hierarchical fit matches lme4", {
  skip_if_not_installed("lme4")
  set.seed(1)
  trials <- simulate_mixed_study(20, 60)
  trials$x0 <- trials$x - 3
  trials$age0 <- trials$age - mean(trials$age)
  fit <- fit_quietly(trials, y ~ x, subject = "id", group = "age", method = "hierarchical")
  reference <- lme4::lmer(y ~ x * age0 + (x0 || id), trials, REML = FALSE)
  terms <- c("intercept", "x", "intercept~age", "x~age")
  expected_covariance <- as.matrix(vcov(reference))
  differences <- (lme4::fixef(fit)[terms] - fixef(reference)) / sqrt(diag(expected_covariance))
  expect_lt(max(abs(differences)), 0.1)
  expect_lt(max(abs(cov2cor(vcov(fit)[terms, terms]) - cov2cor(expected_covariance))), 0.02)
  expect_equal(unname(sqrt(diag(vcov(fit)))), fit$group$se)
  expect_equal(sigma(fit), sigma(reference), tolerance = 0.05)

  to_raw <- rbind(c(1, -3), c(0, 1))
  expected <- to_raw %*% diag(as.data.frame(VarCorr(reference))$vcov[1:2]) %*% t(to_raw)
  actual <- lme4::VarCorr(fit)$id
  expect_equal(unname(attr(actual, "stddev")[-1]), sqrt(diag(expected)), tolerance = 0.05)
  expect_equal(attr(actual, "correlation")[2, 3], cov2cor(expected)[1, 2], tolerance = 0.05)
  expect_named(as.data.frame(VarCorr(fit)), names(as.data.frame(VarCorr(reference))))
  expect_output(print(VarCorr(fit)), "Residual")
  expected <- as.matrix(ranef(reference)$id) %*% t(to_raw)
  expect_equal(as.matrix(ranef(fit)$id[-1]), expected, tolerance = 0.05, ignore_attr = TRUE)

  expect_lt(abs(logLik(fit) - logLik(reference)), 2)
  # The other two are sigma's slope and SD.
  expect_equal(attr(logLik(fit), "df"), attr(logLik(reference), "df") + 2)
  expect_equal(nobs(logLik(fit)), nobs(reference))
  expect_equal(glance(fit)$logLik, as.numeric(logLik(fit)))

  new_rows <- data.frame(id = c(2, 99), x = c(4, 5), age = c(trials$age[[61]], 40))
  new_rows <- transform(new_rows, x0 = x - 3, age0 = age - mean(trials$age))
  for (options in list(list(allow.new.levels = TRUE), list(re.form = NA))) {
    predict_rows <- \(model) do.call(predict, c(list(model, new_rows), options))
    expect_equal(predict_rows(fit), unname(predict_rows(reference)), tolerance = 0.01)
  }
  expected <- unname(predict(reference, re.form = NA))
  expect_equal(predict(fit, re.form = NA), expected, tolerance = 0.01)
  expect_equal(predict(fit, data.frame(id = "2", x = 4)), predict(fit, new_rows[1, ]))
  expect_error(predict(fit, data.frame(id = 99, x = 4), re.form = NA), '"age".*no value')
  expect_error(predict(fit, new_rows), '"99" is not in the fit.*allow.new.levels')
})

test_that("predictions for a subject's rows are their fitted values", {
  set.seed(1)
  trials <- transform(simulate_study(3, 40), trial = 1:40, id = factor(letters[id]))
  trials <- trials[sample(nrow(trials)), ]
  formula <- rt ~ sr(node, alpha = 0.2, gamma = 0.5) + x
  fit <- fit_quietly(
    trials, formula, "shifted-lognormal",
    subject = "id", method = "ml", order = "trial", filter = "trial>2"
  )
  # These rows have fewer states than the subject's fit.
  is_selected <- trials$id == "b" & trials$trial <= 8
  expect_equal(predict(fit, trials[is_selected, names(trials) != "rt"]), fitted(fit)[is_selected])
  expect_equal(augment(fit, newdata = trials), augment(fit)[names(augment(fit)) != ".scored"])
  is_selected <- trials$id == "c"
  expect_equal(
    predict(fit, trials[is_selected, ], re.form = NA),
    predict(fit, re.form = NA)[is_selected]
  )
  expect_length(predict(fit, trials[is_selected, names(trials) != "id"], re.form = NA), 40)
  expect_error(predict(fit, trials[names(trials) != "x"]), 'no column "x"', class = "srkit_error")
})

test_that("predictions use each subject's graph, and a choice's history", {
  set.seed(1)
  edges <- data.frame(id = rep(1:2, each = 3), from = 1:3, to = c(2, 3, 4, 3, 4, 4))
  trials <- data.frame(id = rep(1:2, each = 16), expand.grid(a = 1:4, b = 1:4), y = rnorm(32))
  formula <- y ~ sr(a, b, gamma = 0.5)
  fit <- fit_quietly(trials, formula, subject = "id", graph = edges, method = "ml")
  expect_equal(predict(fit, trials[20:22, ]), fitted(fit)[20:22])

  steps <- tidy(sr_run("two-step", beta = 5, runs = 1, log = TRUE, seed = 1), "steps")
  text <- "action ~ repeat(state) + mf_value(state, reward, gamma=1, next=next)"
  fit <- fit_quietly(steps, text, options = c("option1", "option2"), episode = "episode")
  expect_equal(predict(fit, steps), fitted(fit))
  expect_error(predict(fit, steps[names(steps) != "action"]), 'no column "action"')
  expect_error(update(fit, . ~ . - `repeat`(stat)), "has no term")
  expect_named(coef(update(fit, ". ~ . - mf_value(state, reward, gamma=1, next=next)")), "repeat")
})

test_that("a level without an estimate gives NA and a warning", {
  fit <- sr_fit(mtcars, mpg ~ factor(cyl))
  expect_warning(actual <- predict(fit, data.frame(cyl = 4:5)), "no prediction for 1 row")
  expect_equal(actual, c(mean(mtcars$mpg[mtcars$cyl == 4]), NA))
})

test_that("update() changes terms, options and data, also after saveRDS()", {
  set.seed(1)
  trials <- simulate_study(3, 40)
  rate <- 0.3
  formula <- rt ~ sr(node, alpha = rate, gamma = 0.5) + x
  file <- tempfile()
  saveRDS(fit_quietly(trials, formula, subject = "id", method = "hierarchical", starts = 1), file)
  fit <- readRDS(file)
  update_quietly <- \(...) suppressWarnings(update(fit, ...))
  expect_equal(update_quietly()$group, fit$group)
  expect_equal(update_quietly(. ~ . - sr(node, alpha = rate, gamma = 0.5))$formula, "rt ~ x")
  expect_equal(
    update_quietly(. ~ . - x, data = trials[1:80, ], family = "lognormal", method = "ml")$group,
    fit_quietly(
      trials[1:80, ], rt ~ sr(node, alpha = 0.3, gamma = 0.5), "lognormal",
      subject = "id", method = "ml"
    )$group
  )
  expect_equal(glance(update_quietly(subject = NULL, method = NULL))$subjects, 1)
  expect_error(update(fit, . ~ . - sr(node)), "no term sr\\(node\\)", class = "srkit_error")
  expect_error(update(fit, famly = "gamma"), 'no argument "famly"', class = "srkit_error")
  directory <- tempfile()
  sr_save(fit, directory)
  expect_equal(vcov(sr_load(directory)), vcov(fit))
  expect_error(update(sr_load(directory)), "cannot be updated", class = "srkit_error")
})

test_that("anova() gives no p-value where the test is invalid", {
  set.seed(1)
  trials <- simulate_study(1, 80)
  fit <- fit_quietly(trials, rt ~ sr(node) + x, score_first = TRUE)
  table <- anova(fit, flat = suppressWarnings(update(fit, . ~ . - sr(node))))
  expect_equal(rownames(table), c("flat", "fit"))
  expect_equal(table$Df, c(NA, 3))
  expect_output(print(table), "fit has no p-value: it adds a term with free rates")
  table <- anova(sr_fit(mtcars, mpg ~ wt), sr_fit(mtcars, mpg ~ hp + am))
  expect_equal(table[["Pr(>Chisq)"]], c(NA_real_, NA_real_))
  expect_error(anova(fit), "two or more fits", class = "srkit_error")
  expect_error(anova(fit, sr_fit(cars, dist ~ 1)), "cannot be compared", class = "srkit_error")
})

test_that("MAP and pooled fits have the generics that apply to them", {
  set.seed(1)
  trials <- simulate_study(3, 40)
  formula <- rt ~ sr(node, gamma = 0.5) + x
  fit <- fit_quietly(trials, formula, subject = "id", method = "map", prior = "sr.alpha=beta(2,2)")
  expect_equal(as.numeric(logLik(fit)), -sum(fit$subjects$nll))
  expect_equal(unname(sqrt(diag(vcov(fit)))), fit$group$se)
  expect_output(print(summary(fit)), "95% confidence intervals")
  pooled <- suppressWarnings(update(fit, method = "pooled"))
  expect_equal(rownames(confint(pooled)), names(coef(pooled)))
  expect_error(vcov(pooled), "pooled rates", class = "srkit_error")
})

test_that("invalid arguments of the generics are errors", {
  fit <- sr_fit(cars, dist ~ speed)
  expect_error(confint(fit, level = 95), "between 0 and 1, not 95", class = "srkit_error")
  expect_error(confint(fit, "sped"), '"sped" is not a coefficient', class = "srkit_error")
  expect_error(tidy(fit, conf.int = NA), "TRUE or FALSE", class = "srkit_error")
  expect_error(predict(fit, re.form = ~x), "`re.form` must be", class = "srkit_error")
  expect_error(predict(fit, type = "link"), "`type` must be", class = "srkit_error")
  expect_error(predict(fit, data.frame(speed = "fast")), class = "srkit_error")
  expect_error(predict(fit, interval = "confidence"), "must be empty")
})

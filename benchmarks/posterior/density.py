"""The hierarchical reaction-time posterior, with srkit's default priors and no subject weights.

The weights are integrated out by subject_density.c. This module adds the group level.
"""

import ctypes
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.special import ndtr

STATE_COUNT = 15
THETA_NAMES = ["sr.alpha", "sr.gamma", "sr.lambda", "recency.alpha", "shift", "sigma"]
"""The parameters that are not weights."""
LAMBDA_INDEX, SHIFT_INDEX, THETA_COUNT = 2, 4, 6
UPPER_BOUNDS = np.array([1, 0.99, 1, 1, 1])


@dataclass
class Study:
    """Arrays shaped (subject, row), except where noted."""

    nodes: np.ndarray
    starts: np.ndarray
    scored: np.ndarray
    rt: np.ndarray
    design: np.ndarray
    """The fixed columns, shaped (subject, column, row). They are 0 on unscored rows."""
    age: np.ndarray
    """One value per subject."""
    fixed_names: list[str]
    free_indices: list[int]
    """The indices in THETA_NAMES of the free parameters."""

    def list_parameters(self) -> list[str]:
        free_names = [THETA_NAMES[index] for index in self.free_indices]
        return [*free_names, "sr", "recency", *self.fixed_names]

    def standardise_age(self) -> np.ndarray:
        return (self.age - self.age.mean()) / self.age.std()


def build_study(
    table: pd.DataFrame,
    subject_count: int,
    is_start: pd.Series,
    is_scored: pd.Series,
    columns: dict[str, pd.Series],
    free_indices: list[int],
) -> Study:
    def reshape(values: pd.Series, dtype: type = float) -> np.ndarray:
        return np.ascontiguousarray(values.to_numpy().reshape(subject_count, -1), dtype=dtype)

    columns = {"intercept": is_scored} | columns
    return Study(
        nodes=reshape(table.node - 1, np.int32),
        starts=reshape(is_start, np.int32),
        scored=reshape(is_scored),
        rt=reshape(table.rt.where(is_scored, 1)),
        design=np.stack([reshape(column) * reshape(is_scored) for column in columns.values()], 1),
        age=reshape(table.age)[:, 0],
        fixed_names=list(columns),
        free_indices=free_indices,
    )


def build_published_study(table: pd.DataFrame) -> Study:
    is_start = table.groupby("subject_id").cumcount() == 0
    is_scored = (table.isValid == 1) & ~is_start
    trial = table.within_block_trial
    columns = {
        "within_block_trial": trial - trial[is_scored].mean(),
        "block_num=2": table.block_num == 2,
        **{f"stim_id={level}": table.stim_id == level for level in range(2, 16)},
        "target_button=f": table.target_button == "f",
    }
    subject_count = table.subject_id.nunique()
    return build_study(table, subject_count, is_start, is_scored, columns, [0, 1, 2, 3, 4, 5])


def build_example_study(table: pd.DataFrame) -> Study:
    is_start = table.groupby(["id", "block"]).cumcount() == 0
    is_scored = (table.correct == 1) & ~is_start
    log_trial = np.log(table.trial)
    columns = {"log(trial)": log_trial - log_trial[is_scored].mean()}
    return build_study(table, table.id.nunique(), is_start, is_scored, columns, [0, 1, 3, 5])


def compute_regressors(
    study: Study, alpha: float, gamma: float, lambda_: float, recency_alpha: float
) -> np.ndarray:
    """Return the sr and recency regressors, shaped (subject, 2, row)."""
    subject_count, row_count = study.nodes.shape
    subjects = np.arange(subject_count)
    m = np.full((subject_count, STATE_COUNT, STATE_COUNT), 1 / STATE_COUNT)
    trace, recency = np.zeros((2, subject_count, STATE_COUNT))
    regressors = np.zeros((subject_count, 2, row_count))
    for row in range(row_count):
        current, previous = study.nodes[:, row], study.nodes[:, row - 1]
        if study.starts[0, row]:
            trace[:], recency[:] = 0, 1 / STATE_COUNT
        else:
            regressors[:, 0, row] = m[subjects, previous, current]
            error = gamma * m[subjects, current] - m[subjects, previous]
            error[subjects, current] += 1 - gamma
            trace[subjects, previous] = (1 - alpha) * trace[subjects, previous] + 1
            m += alpha * trace[:, :, None] * error[:, None]
            trace *= gamma * lambda_
        regressors[:, 1, row] = recency[subjects, current]
        recency *= 1 - recency_alpha
        recency[subjects, current] += recency_alpha
    return regressors


def compute_default_prior(study: Study) -> tuple[np.ndarray, np.ndarray]:
    """Return each parameter's location and unit."""
    is_scored, free_count = study.scored > 0, len(study.free_indices)
    lambda_ = 0.5 if LAMBDA_INDEX in study.free_indices else 0
    learned_columns = compute_regressors(study, 0.5, 0.495, lambda_, 0.5)
    columns = np.concatenate([learned_columns, study.design], axis=1)
    column_sd = columns.transpose(0, 2, 1)[is_scored].std(axis=0)
    column_sd[2] = 1 / 2.5  # the intercept
    log_rt = np.log(study.rt[is_scored])
    unit = np.concatenate([np.ones(free_count), log_rt.std() / column_sd])
    location = np.zeros_like(unit)
    location[free_count - 1], location[free_count + 2] = np.log(log_rt.std()), log_rt.mean()
    return location, unit


class Posterior:
    """A position is the group's means, slopes and log SDs in prior units, then subjects' theta.

    Rates are non-centred. Shift and log sigma are centred, as each subject's rows determine them.
    """

    def __init__(self, study: Study, library: Path) -> None:
        self.location, self.unit = compute_default_prior(study)
        self.covariate = study.standardise_age()
        self.free_indices = np.array(study.free_indices)
        self.is_centred = self.free_indices >= SHIFT_INDEX
        self.upper_bounds = UPPER_BOUNDS[self.free_indices[:-1]]
        self.subject_count, self.free_count = len(study.nodes), len(study.free_indices)
        self.group_size = 3 * len(self.unit)
        self.dimension = self.group_size + self.subject_count * self.free_count

        # The kernel's arguments are converted once. Its inputs and outputs are reused buffers.
        weight_count = len(study.fixed_names) + 2
        self.theta = np.zeros((self.subject_count, THETA_COUNT))
        self.weight_means = np.zeros((self.subject_count, weight_count))
        self.weight_sds = np.zeros(weight_count)
        self.values = np.zeros(self.subject_count)
        self.gradients = np.zeros((self.subject_count, THETA_COUNT + 2 * weight_count))
        gram = np.einsum("skt,slt->skl", study.design, study.design, order="C")
        min_rt = np.where(study.scored > 0, study.rt, np.inf).min(axis=1)
        arrays = [study.nodes, study.starts, study.scored, study.design, gram, study.rt, min_rt]
        arrays += [self.theta, self.weight_means, self.weight_sds, self.values, self.gradients]
        has_traces = int(LAMBDA_INDEX in study.free_indices)
        self.arguments = [*study.nodes.shape, len(study.fixed_names), has_traces]
        self.arguments += [array.ctypes.data_as(ctypes.c_void_p) for array in arrays]
        self.kernel = ctypes.CDLL(str(library)).compute_subjects

    def compute_group(self, position: np.ndarray) -> np.ndarray:
        """Return the means, slopes per covariate SD and SDs on the fitting scale, as three rows."""
        mean, slope, log_sd = position[: self.group_size].reshape(3, -1)
        return np.array(
            [self.location + self.unit * mean, self.unit * slope, self.unit * np.exp(log_sd)]
        )

    def sample_initial_position(self, seed: int) -> np.ndarray:
        position = 0.1 * np.random.default_rng(seed).standard_normal(self.dimension)
        group = position[: self.group_size].reshape(3, -1)
        group[:2, self.free_count :] *= 0.1
        group[2] -= 1.5
        position[self.group_size + self.free_count - 1 :: self.free_count] -= 1.4  # log sigma
        return position

    def compute_log_density(self, position: np.ndarray) -> tuple[float, np.ndarray]:
        """Return the log density at `position`, up to a constant, and its gradient."""
        free_count, is_centred = self.free_count, self.is_centred
        group = position[: self.group_size].reshape(3, -1)
        raw = position[self.group_size :].reshape(-1, free_count)
        mean, slope, sd = self.compute_group(position)
        means = mean + slope * self.covariate[:, None]
        theta_means, theta_sd = means[:, :free_count], sd[:free_count]
        x = np.where(is_centred, raw, theta_means + theta_sd * raw)
        z = (x - theta_means) / theta_sd

        probits = x[:, :-1]
        rates = self.upper_bounds * np.minimum(ndtr(probits), 1 - 1e-12)
        self.theta[:, self.free_indices[:-1]], self.theta[:, -1] = rates, x[:, -1]
        self.weight_means[:], self.weight_sds[:] = means[:, free_count:], sd[free_count:]
        self.kernel(*self.arguments)

        by_x = self.gradients[:, self.free_indices]
        by_x[:, :-1] *= self.upper_bounds / np.sqrt(2 * np.pi) * np.exp(-0.5 * probits**2)
        weight_end = THETA_COUNT + len(self.weight_sds)
        by_weight_mean = self.gradients[:, THETA_COUNT:weight_end]
        by_weight_log_sd = self.gradients[:, weight_end:]
        by_mean = np.hstack([np.where(is_centred, z / theta_sd, by_x), by_weight_mean])
        by_theta_log_sd = np.where(is_centred, z * z - 1, by_x * theta_sd * z)
        by_log_sd = np.hstack([by_theta_log_sd, by_weight_log_sd])
        by_raw = np.where(is_centred, by_x - z / theta_sd, by_x * theta_sd - z)

        # In prior units: mean ~ N(0, 1), slope ~ N(0, 0.5), SD ~ half-normal(1).
        variance = np.exp(2 * group[2])
        log_prior = (-0.5 * group[0] ** 2 - 2 * group[1] ** 2 - 0.5 * variance + group[2]).sum()
        log_prior -= (0.5 * z * z + is_centred * np.log(theta_sd)).sum()
        gradient = [
            self.unit * by_mean.sum(axis=0) - group[0],
            self.unit * (self.covariate @ by_mean) - 4 * group[1],
            by_log_sd.sum(axis=0) - variance + 1,
            by_raw.ravel(),
        ]
        return self.values.sum() + log_prior, np.concatenate(gradient)

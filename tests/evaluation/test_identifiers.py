"""Names and ids are not compared as distributions, but real ones must not come back."""

import numpy as np
import pandas as pd
import pytest
from faker import Faker
from scipy.stats import hypergeom, norm

from helpers import linked, metadata_for, rng
from sdv_tabddpm import evaluation
from sdv_tabddpm.evaluation.identifiers import Returns
from sdv_tabddpm.evaluation.people import Population
from sdv_tabddpm.evaluation.verdict import RETURNED_Z
from sdv_tabddpm.schema.entities import Entities


def compared(real, fake, test):
    real, fake, test = (pd.DataFrame({"id": list(each), "x": 0.0}) for each in (real, fake, test))
    people = Population(real, metadata_for(real, {"id": "id"}), test, Entities())
    return Returns(people.real, people.side(fake), people.control, Entities()).of_identifiers().get("id")


def test_one_stratum_is_a_difference_of_shares():
    names = [f"{'x' * (number + 1)}@real.org" for number in range(100)]
    found = compared(names[:80], [*map(str.upper, names[:40]), *names[80:82]], names[80:])
    assert found["excess"] == pytest.approx(50 - 10)
    by_chance = hypergeom(100, 42, 80)
    assert found["z"] == pytest.approx(norm.isf(by_chance.sf(40) + by_chance.pmf(40) / 2), abs=0.15)


def test_one_odd_person_among_few_who_are_held_out_is_no_leak():
    """That this is the one who is missing has a chance of 1 in 20. The plain standard score would be 4.4."""
    names = [f"{'x' * (number + 1)}@real.org" for number in range(20)]
    assert compared(names[:19], names[:19], [names[19], *[None] * 9])["z"] < 3


def test_a_copy_whose_ids_count_its_rows_meets_real_ones_by_chance():
    assert compared(range(0, 900, 3), range(1000), range(1002, 1300, 3)) is None


@pytest.mark.parametrize("spell", [int, "C{:04}".format])
def test_ids_that_count_the_rows_are_no_leak(spell):
    assert compared(map(spell, range(800)), map(spell, range(800)), map(spell, range(800, 1000))) is None


@pytest.mark.parametrize("seed", range(3))
def test_common_names_that_are_made_up_by_chance_are_no_leak(seed):
    (faker := Faker()).seed_instance(seed)
    names = [faker.last_name() for _ in range(4_500)]
    assert compared(names[:2_000], names[2_500:], names[2_000:2_500])["z"] < RETURNED_Z


def test_ids_of_many_rows_each_are_seen_in_any_type():
    ids = rng().choice(10**6, 100, replace=False).repeat(6)
    assert compared(ids[:480], ids[:480].astype(float), ids[480:].astype(str))["z"] > RETURNED_Z


@pytest.mark.parametrize(("copied", "is_poor"), [(0, False), (90, True)])
def test_the_report_is_poor_if_real_emails_come_back(copied, is_poor):
    emails = np.array([f"{number:x}@example.org" for number in rng().choice(10**9, 900, replace=False)])
    real, test, fake = (linked(300, seed).assign(email=emails[300 * seed :][:300]) for seed in range(3))
    fake.loc[: copied - 1, "email"] = emails[:copied]
    report = evaluation.evaluate(real, fake, metadata_for(real, {"email": "email"}), test=test)
    assert report.is_poor == is_poor == ("Real values come back in 'email'" in report.verdict)

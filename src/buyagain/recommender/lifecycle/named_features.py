"""Check the columns that were named as features, and say which columns go unused."""

from collections.abc import Collection
from dataclasses import replace

from buyagain.errors import UsageError
from buyagain.features.columns import MIN_CUSTOMERS, Groups
from buyagain.ledger.attributes import PREFIX, attribute_columns
from buyagain.ledger.records import PRODUCTS
from buyagain.models.base import Model
from buyagain.progress import log
from buyagain.recommender.lifecycle.builder import LedgerBuilder
from buyagain.settings import Settings
from buyagain.statistics.training_data import TrainingData


def checked(builder: LedgerBuilder, shared: Settings, has_catalogue: bool) -> Settings:
    """Return the settings with each feature under the name that its column has."""
    from buyagain.ingest.formats import listed_names
    from buyagain.ingest.products.catalogue import catalogue_column

    table = builder.catalogue.table
    of_products = [name for name in table.column_names if table[name].null_count < len(table)]
    of_customers = [name.removeprefix(PREFIX) for name in attribute_columns(builder.contacts)]
    further = [name for name in of_products if name not in PRODUCTS.names]
    features = []
    for name in shared.features:
        found = name if name in of_customers else catalogue_column(name, of_products)
        if found is None:
            has = f" The catalogue's further columns are {listed_names(further)}." * bool(further)
            raise UsageError(
                f"The feature {name!r} is no column of the catalogue or of a customer list.{has} "
                f"Give a catalogue with --products, or a table of customer and {name} beside the "
                "orders."
            )
        features.append(found)
    if has_catalogue and (unused := [name for name in further if name not in features]):
        log.info(
            "Not used as features, of the catalogue's columns: %s. To learn from any, add "
            "--features A,B.", listed_names(unused),
        )  # fmt: skip
    return replace(shared, features=tuple(features))


def warn_if_unused(data: TrainingData, models: Collection[Model]) -> None:
    if not data.settings.features:
        return
    if not any(model.uses_columns or model.is_plugin for model in models):
        log.warning(
            "The features %s go unused by %s. Only boosted and logistic learn from them.",
            ", ".join(data.settings.features), ", ".join(dict.fromkeys(m.name for m in models)),
        )  # fmt: skip
    for name, texts in data.sample.attributes.items():
        if not len(Groups.fit(texts, MIN_CUSTOMERS)):
            log.warning(
                "No value of %r is shared by %d customers who have ordered, so nothing is learned "
                "from it. Check that the list has the same ids as the orders.", name, MIN_CUSTOMERS,
            )  # fmt: skip

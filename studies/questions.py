"""Our own experiments, whose figures are in docs/results.md and docs/gans.md."""

from benchmarks import page_counts, translations
from gestalt_jax import Run, load_config
from studies.study import Study


def ask_abstracts(study: Study) -> None:
    """Does HAN_ST match TF-IDF on abstracts? --table needs accepted, rating and cohort."""
    text = {"data.cohort": "cohort", "data.max_characters": 4000}
    network = {
        **text,
        "yearly_weight": 0.8,
        "batch_size": 64,
        "epochs": 2,
        "model.embedding_size": 50,
    }
    for task, models in (("rating", ("han_st", "han")), ("accept", ("han_st",))):
        study.on(task)
        study.row("tfidf", "tfidf", text)
        for model in models:
            study.row(model, model, network)
    study.summarise()


def ask_whole_paper(study: Study) -> None:
    """Does a whole paper say more than its opening? --table needs pdf, citations and cohort."""
    study.on("citations")
    within = {"data.cohort": "cohort"}
    study.row("whole", "whole", whole := {**within, "model.resamples": 0})
    study.row("no_references", "whole", {**whole, "model.reference_scale": 0})
    study.row("tfidf", "tfidf", {**within, "data.max_characters": 60_000})
    study.row("opening", "tfidf", {**within, "data.max_characters": 1500})
    study.summarise()


def ask_looks(study: Study) -> None:
    """Do a paper's looks tell its fate, and by what? --table needs pdf and accepted."""
    study.on("accept")
    study.row("structure", "structure")
    _masked_resnet(study)
    study.row("by_page", "resnet18", {"epochs": 4, "model.by_page": True}, seeds=1)
    study.row("banner", "resnet18", {"epochs": 4, "data.mask": "banner"}, seeds=1)
    study.row("unmasked", "resnet18", {"epochs": 4, "data.mask": "none"}, seeds=1)
    study.summarise()
    page_counts.main(study.table, *(str(run.path) for run in study.finished))


def ask_pages_and_text(study: Study) -> None:
    """Do a paper's pages add to its text? --table needs pdf and accepted."""
    study.on("accept")
    study.row("text", "tfidf")
    _masked_resnet(study)
    study.blend("text_and_pages")
    study.row("joint", "joint", {"epochs": 2, "frozen_epochs": 0}, seeds=1)
    study.summarise()


def ask_gans(study: Study) -> None:
    """Can GANs draw a good-looking paper, and improve a bad one? --table needs pdf and accepted."""
    study.on("accept")
    judges = _masked_resnet(study)
    wider = {"data.size": 128, "model.channel_base": 512, "model.max_channels": 64}
    longer = {"images": 88_000, "epochs_per_phase": 2, "learning_rate": 0.004}
    study.row("generator", "progan", {**wider, **longer}, seeds=1)
    (translator,) = study.row("translator", "cyclegan", seeds=1)
    translations.main(*(str(run.path) for run in (translator, *judges)))


def best(study: Study) -> None:
    """The best recipe from text alone: TF-IDF of style and a tuned encoder, blended."""
    study.on(study.task)
    tuned = {"model.unfrozen_layers": 1, "epochs": 3}
    study.row("tfidf", "tfidf")
    study.row("style", "tfidf", {"model.style": True})
    study.row("encoder", "encoder", tuned)
    if study.pretrain:
        source = {"epochs": 1, "data.path": study.pretrain, "data.exclude": study.table}
        config = load_config("encoder:citations", {**tuned, **study.of_networks, **source})
        (start,) = study.train({study.out / "pretraining": config})
        study.row("pretrained", "encoder", {**tuned, "start_from": start.path})
    if study.glove:
        study.overrides = study.of_data  # the others are the encoders'
        small = {"model.embedding_size": 50, "epochs": 3, "regression_loss": "mse"}
        study.row("bilstm", "bilstm", small)
    study.blend("blend")
    study.summarise()


def _masked_resnet(study: Study) -> list[Run]:
    """Three of the experiments share these runs."""
    return study.row("margins", "resnet18", {"epochs": 4})

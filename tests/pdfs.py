"""Small PDFs for the tests."""

from reportlab.pdfgen.canvas import Canvas

from gestalt_jax.data.builders import synthetic


def draw(path, paint, pages=1, size=(612, 792), **options):
    canvas = Canvas(str(path), pagesize=size, **options)
    for page in range(pages):
        paint(canvas, page)
        canvas.showPage()
    canvas.save()
    return path


def black(canvas, page):
    canvas.rect(-20_000, -20_000, 40_000, 40_000, fill=1)


def sample(path, index=0, style="layout"):
    path.parent.mkdir(parents=True, exist_ok=True)
    synthetic.write(synthetic.paper(7, index), style, path)
    return path

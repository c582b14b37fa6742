FROM python:3.13-slim-trixie

# The client's programs serve `demur backup` and `demur restore`, and LightGBM needs OpenMP.
RUN apt-get update \
    && apt-get install --yes --no-install-recommends libgomp1 postgresql-client-17 \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --create-home --uid 1000 demur \
    && install --directory --owner demur --group demur /var/lib/demur /var/lib/demur/mlflow

COPY pyproject.toml constraints.txt README.md /source/
COPY platform /source/platform
COPY workers /source/workers
COPY web /source/web
COPY migrations /source/migrations
RUN pip install --no-cache-dir --constraint /source/constraints.txt /source

USER demur
WORKDIR /var/lib/demur
ENV DEMUR_HOME=/var/lib/demur \
    DEMUR_PG_BIN=/usr/lib/postgresql/17/bin \
    NUMBA_CACHE_DIR=/var/lib/demur/cache/numba
EXPOSE 8000
CMD ["demur", "serve", "--host", "0.0.0.0"]

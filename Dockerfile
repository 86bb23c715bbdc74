FROM python:3.11-slim AS build
WORKDIR /src
COPY . .
RUN python -m venv /opt/orderwatch \
 && /opt/orderwatch/bin/pip install --no-cache-dir --constraint requirements-dev.txt .

FROM python:3.11-slim
# redis-server is for the demo, and for running with no ORDERWATCH_REDIS_URL.
RUN apt-get update \
 && apt-get install --yes --no-install-recommends redis-server \
 && rm -rf /var/lib/apt/lists/* \
 && useradd --uid 10001 --user-group --home-dir /data --no-create-home orderwatch \
 && install --directory --owner orderwatch --group orderwatch --mode 700 /data
COPY --from=build /opt/orderwatch /opt/orderwatch
ENV PATH=/opt/orderwatch/bin:$PATH ORDERWATCH_DATA_DIR=/data PYTHONUNBUFFERED=1
USER 10001:10001
WORKDIR /data
VOLUME /data
EXPOSE 8000
HEALTHCHECK --interval=10s --timeout=5s --start-period=30s \
  CMD ["python", "-c", "import http.client as h; c = h.HTTPConnection('127.0.0.1', 8000); c.request('GET', '/readyz'); raise SystemExit(c.getresponse().status != 200)"]
CMD ["orderwatch", "serve", "--host", "0.0.0.0"]

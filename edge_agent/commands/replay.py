"""`wattlens replay`: publish a recording as a meter would."""

from pathlib import Path
from typing import Annotated

import typer

from wattlens.tables.options import TableOptions, with_power_options


@with_power_options
def replay(
    source: Annotated[Path, typer.Argument(metavar="IN", help="A CSV or Parquet recording of mains power.")],
    config: Annotated[Path, typer.Option(metavar="FILE", help="The agent's settings file.")],
    meter: Annotated[str, typer.Option(metavar="ID", help="The meter to publish as.")],
    speed: Annotated[
        float | None, typer.Option(min=0.001, help="Times real time. Default: as fast as the agent takes it.")
    ] = None,
    shift: Annotated[
        bool, typer.Option("--shift", help="Move the times, to end as the replay does.")
    ] = False,
    step: Annotated[
        float | None,
        typer.Option(metavar="SECONDS", help="Between rows that have no times; implies --shift."),
    ] = None,
    *,
    table: TableOptions,
) -> None:
    """Publish a recording to the broker, in the json format.

    Here --timezone defaults to the meter's zone in the settings file.
    """
    from edge_agent.replaying import find_topic, in_meters_zone, publish_recording, usable_times
    from wattlens.settings import load_settings
    from wattlens.tables.power import read_power

    settings = load_settings(config)
    topic = find_topic(settings, meter)
    recording = read_power(source, in_meters_zone(table, settings, meter), step)
    print("\n".join(recording.notes), flush=True)
    times_ms = usable_times(recording.times_ms, shift or not recording.timed, speed)
    confirmed = publish_recording(settings.mqtt, topic, times_ms, recording.power_w, speed)
    print(
        f"Published {len(times_ms):,} readings to {topic}"
        + ("; the agent has them all." if confirmed else ".")
    )
    if not confirmed:
        typer.echo(
            "warning: no running agent confirmed them. For an agent that is away, the broker keeps only as "
            "many as its queue holds (Mosquitto: max_queued_messages, 1000 by default).",
            err=True,
        )

import json

from django.db import migrations

from turns.base.hosts import hosts_in


def mark_models_hosts(apps, schema_editor):
    """Nothing recorded who wrote a mission or a routine, but the calls that did so are kept."""
    Bot, Call, Routine = (apps.get_model("turns", name) for name in ("Bot", "Call", "Routine"))

    def written(calls, argument):
        inputs = calls.filter(state="done").values_list("input", flat=True)
        return {host for one in inputs for host in hosts_in(str(json.loads(one).get(argument)))}

    for bot in list(Bot.objects.only("owner", "mission", "maker", "created_at")):
        makings = Call.objects.filter(tool="create_agent", turn__bot__owner=bot.owner_id)
        makings = makings.filter(turn__created_at__lt=bot.created_at)
        hosts = hosts_in(bot.mission)
        # A bot that was deleted took its calls along.
        if hosts and not (bot.maker_id and not makings.exists()):
            hosts &= written(makings, "mission")
        Bot.objects.filter(pk=bot.pk).update(model_hosts=sorted(hosts))

        routines = Routine.objects.filter(bot=bot)
        if instructions := list(routines.values_list("pk", "instruction")):
            by_model = written(Call.objects.filter(tool="routine", turn__bot=bot), "instruction")
            for pk, instruction in instructions:
                routines.filter(pk=pk).update(model_hosts=sorted(hosts_in(instruction) & by_model))


class Migration(migrations.Migration):
    dependencies = [("turns", "0012_found_addresses")]

    operations = [migrations.RunPython(mark_models_hosts, migrations.RunPython.noop)]

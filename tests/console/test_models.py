"""Staff connect a model in the console."""

from playwright.sync_api import expect

from tests.console.browsing import button, field
from tests.harness.openai_standin import OpenAIStandIn


def test_a_local_server_is_tested_and_its_model_chosen_with_no_restart(visit, staff, model):
    page = visit("/models/", staff)
    with OpenAIStandIn(model) as server:
        server.key = "right"
        field(page, "Server address").fill(server.url.removesuffix("/v1"))
        field(page, "Its key, if it has one").fill("wrong")
        button(page, "Test and save address").click()
        expect(field(page, "Its key, if it has one")).to_have_attribute("aria-invalid", "true")
        field(page, "Its key, if it has one").fill("right")
        button(page, "Test and save address").click()
        try:
            expect(page.locator("select[name=model]")).to_have_value("local:small:1b")
            with page.expect_navigation():
                button(page, "Use this model").click()
            assert staff.get("/default-model/") == {"model": "local:small:1b"}
        finally:
            staff.post("/default-model/", model="")
            for provider in staff.all("/providers/"):
                staff.ask("DELETE", f"/providers/{provider['id']}/")
            server.shutdown()

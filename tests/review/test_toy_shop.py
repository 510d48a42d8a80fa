from examples.toy_shop import langchain_agent


def test_the_toy_shop_shows_a_held_write(reviewed):
    reviewed.start(reviewer="python:examples.toy_shop.stand_in_reviewer:review", review="hold")

    assert "changed nothing" in langchain_agent.answer("Cancel order 1001, but keep 1002")
    assert reviewed.reviews("tool", "outcome") == [("cancel_order", "held")]

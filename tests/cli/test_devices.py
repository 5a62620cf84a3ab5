from command import BUILD, NO_ADAPTER, invoke, refuse, report, succeed

KINDS = ["discrete", "integrated", "other", "software"]


def test_adapters_are_listed_best_first():
    adapters = report("devices")["adapters"]
    assert adapters
    assert [adapter["index"] for adapter in adapters] == list(range(len(adapters)))
    ranks = [KINDS.index(adapter["kind"]) for adapter in adapters]
    assert ranks == sorted(ranks)
    assert adapters[0]["max_binding_bytes"] >= 128 << 20

    text = succeed("devices")
    for adapter in adapters:
        assert f"{adapter['index']}: {adapter['name']}\n   {adapter['kind']}," in text


def test_stock_wgpu_native_says_what_is_lost():
    stock = {"PTERON_WEBGPU_LIBRARY": str(BUILD / "libwgpu_native.so")}
    assert "neither matrix units nor a pipeline" in succeed("devices", env=stock)
    assert report("devices", env=stock)["stock_webgpu"]


def test_an_adapter_is_chosen_by_index_or_name(echo):
    name = report("devices")["adapters"][0]["name"]
    run = ("run", echo(1), "-i", 1)
    assert report(*run, "--device", 0, env={"PTERON_DEVICE": "abacus"})["device"] == name
    assert report(*run, env={"PTERON_DEVICE": name[:8].upper()})["device"] == name
    assert "abacus" in refuse(*run, "--device", "abacus")


def test_a_software_adapter_is_announced(echo):
    software = report("devices")["adapters"][0]["kind"] == "software"
    done = invoke("run", echo(1), "-i", 1, "--device", 0)
    assert done.returncode == 0
    assert ("using a software adapter" in done.stderr) == software


def test_no_adapter(echo):
    assert "adapter" in refuse("devices", env=NO_ADAPTER)
    assert "adapter" in refuse("run", echo(1), "-i", 1, env=NO_ADAPTER)


def test_a_list_of_drivers_that_hides_the_gpu_is_named():
    assert "VK_DRIVER_FILES lists no driver" in refuse("devices", env=NO_ADAPTER)


def test_a_missing_vulkan_loader_is_not_blamed_on_the_driver(echo, tmp_path):
    (tmp_path / "libvulkan.so.1").write_text("This is found first, and does not load.")
    for command in (["devices"], ["run", echo(1), "-i", 1]):
        message = refuse(*command, env={"LD_LIBRARY_PATH": str(tmp_path)})
        assert "install the Vulkan loader" in message
        assert "driver" not in message

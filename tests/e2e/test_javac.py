"""A real program from a cold start, with classes loading and code compiling all the while."""

from harness import mixstack
from harness.folded import Profile, is_whole
from harness.source_tree import write_source_tree


def test_stacks_of_javac_are_whole(jdk, tmp_path):
    sources = write_source_tree(tmp_path / "src", classes=50)
    output = tmp_path / "javac.folded"

    result = mixstack.run("record", "-i", "2ms", "-f", output,
                          "--", jdk.javac, "-d", tmp_path, *sources)

    assert result.status == 0, result.stderr
    profile = Profile.parse(output.read_text())
    profile.require(0.99, is_whole)
    assert profile.under("com/sun/tools/javac/Main.main",
                         "com/sun/tools/javac/comp/Attr.attribClass").total > 0, profile
    assert profile.under("CompileBroker::compiler_thread_loop").total > 0, profile

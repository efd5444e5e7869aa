2027-01-02 12:27:20 [FATAL] This fastdup version is deprecated, please reinstall from pypi using `pip install fastdup`
2027-01-02 12:27:51 [FATAL] This fastdup version is deprecated, please reinstall from pypi using `pip install fastdup`
